import struct
import subprocess
from collections import Counter

import pytest

from tests.frames import write_pcap
from tests.programs import need
from tests.windows_hosts import calls, piped, talk
from wardwatch.protocols import rpc, smb
from wardwatch.protocols.messages import Messages
from wardwatch.protocols.rpc import SERVICES, TASKS, Call, Operation
from wardwatch.protocols.smb_administration import Administration
from wardwatch.simulation.messages import rpc as build
from wardwatch.simulation.messages.smb import Client
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker

CREATE, START = Operation.CREATE_SERVICE, Operation.START_SERVICE


def operations(path):
    stream, reader, found = Stream([path]), rpc.Calls(), []
    pipes = Administration(reader)
    for rows in Tracker(stream.secret, False, [rpc.PROTOCOL, smb.PROTOCOL]).rows(stream):
        found += reader.over_tcp(rows.messages.get(rpc.PROTOCOL) or Messages())
        found += pipes.read(smb.parse(rows.messages.get(smb.PROTOCOL) or Messages()))
    return [event.operation for _, event in found if isinstance(event, Call) and not event.refused]


@pytest.fixture
def read(tmp_path):
    return lambda exchanges, port=4000, **cut: operations(
        write_pcap(tmp_path / "a.pcap", talk(exchanges, port=port), **cut)
    )


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def test_each_context_keeps_its_own_interface(read):
    binds = build.bind(build.SPOOLER, SERVICES), build.bind(TASKS, first=2, kind=rpc.ALTER_CONTEXT)
    requests = [build.request(2, 12, bytes(40), context) for context in (0, 1, 2, 3)]
    assert read([(one, b"") for one in (*binds, *requests)]) == [CREATE, Operation.RUN_TASK]


@pytest.mark.parametrize("size", [1, 7, 23, 100, 5000])
def test_pdus_may_be_split_and_joined_anywhere(read, size):
    stream, client = b"".join(request for request, _ in calls(SERVICES, 12, 6, 19)), Client(message=5)
    assert read(piped("svcctl", []) + [client.write(7, one) for one in pieces(stream, size)], 445) == [CREATE, START]
    assert read([(one, b"") for one in (stream[:16], *pieces(stream[16:], size))]) == [CREATE, START]


def test_a_call_in_fragments_is_one_call(read):
    whole = build.request(2, 12, bytes(40))
    fragments = [(whole[:3] + bytes([flags]) + whole[4:], b"") for flags in (rpc.FIRST, 0, rpc.LAST)]
    assert read(calls(SERVICES) + fragments) == [CREATE]


def test_big_endian(read):
    def pdu(kind, body):
        return struct.pack(">BxBB4xHHI", 5, kind, 3, 16 + len(body), 0, 1) + body

    bind = pdu(rpc.BIND, struct.pack(">8xB3xHBx16s24x", 1, 3, 1, SERVICES.bytes))
    assert read([(bind, b""), (pdu(rpc.REQUEST, struct.pack(">IHH", 0, 3, 19)), b"")]) == [START]


def test_cut_packets(read):
    assert read(calls(SERVICES, 12, 19), snap=128) == [CREATE, START]
    assert read(piped("svcctl", calls(SERVICES, 12, 19)), 445, snap=256) == [CREATE, START]


def test_a_file_id_that_is_used_again_is_another_pipe(read):
    assert read(piped("svcctl", calls(SERVICES, 19)) + piped("spoolss", calls(SERVICES, 12)[1:]), 445) == [START]


@pytest.mark.parametrize(
    "name",
    [
        "pcap-attack/LM_smbexec_smb_dcerpc_svcctl_epm.pcapng",
        "otrf/empire_psexec_dcerpc_tcp_svcctl_WORKSTATION5_2020-09-20121608.cap",
        "bro-capstone/smb_relay_success.pcap",
    ],
)
def test_real_service_calls_are_those_that_wireshark_sees(data, name):
    path = data / "intrusions" / "attack" / name
    command = [need("tshark"), "-r", path, "-Y", "svcctl && dcerpc.pkt_type == 0", "-Tfields", "-e", "svcctl.opnum"]
    opnums = Counter(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    found = Counter(operations(path))
    assert (found[CREATE], found[START]) == (opnums["12"] + opnums["24"], opnums["19"] + opnums["31"]) > (0, 0)

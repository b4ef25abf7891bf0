import ssl
import subprocess
from collections import Counter
from contextlib import suppress

import pytest

from tests.frames import write_pcap
from tests.protocols.messages import opened
from wardwatch.protocols import tls
from wardwatch.simulation.messages.tls import client_hello, server_flight
from wardwatch.simulation.rng import Rng
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker

RNG = Rng(0, "tls")
TLS_1_2, TLS_1_3 = 0x303, 0x304


def events_of(path):
    """Each one's kind, name, version and whether it is self-signed."""
    stream = Stream([path])
    batches = (rows.messages.get(tls.PROTOCOL) for rows in Tracker(stream.secret, False, [tls.PROTOCOL]).rows(stream))
    return [event[1:] for batch in batches if batch for event in tls.parse(batch).events.tolist()]


def exchanged(folder, hello, flight, step=1400, **options):
    link = opened(31000)
    for send, data in ((link.send, hello), (link.reply, flight)):
        for at in range(0, len(data), step):
            send(data[at : at + step])
    return events_of(write_pcap(folder / "tls.pcap", link.close().frames, **options))


@pytest.mark.parametrize("step", [1400, 7])
@pytest.mark.parametrize(
    ("name", "shown"), [(b"a.example", tls.NAMED), (b"", tls.NAMELESS), (b"192.0.2.1", tls.NAMELESS)]
)
@pytest.mark.parametrize(("subject", "issuer"), [(b"one", b"one"), (b"one", b"two"), (b"", b"two")])
def test_hellos_and_certificates_on_any_port(tmp_path, step, name, shown, subject, issuer):
    assert exchanged(tmp_path, client_hello(RNG, name), server_flight(RNG, subject, issuer), step) == [
        (tls.CLIENT_HELLO, shown, TLS_1_2, False),
        (tls.SERVER_HELLO, tls.UNSEEN, TLS_1_2, False),
        (tls.CERTIFICATE, tls.NAMED if subject else tls.NAMELESS, 0, subject == issuer),
    ]


def test_a_hello_that_is_cut_short_is_not_nameless(tmp_path):
    events = exchanged(tmp_path, client_hello(RNG, b"a.example"), b"", snap=110)
    assert events == [(tls.CLIENT_HELLO, tls.UNSEEN, TLS_1_2, False)]


def test_an_encrypted_handshake_message_gives_no_event(tmp_path):
    assert (
        exchanged(tmp_path, b"\x16\x03\x03\x00\x28\x01" + bytes(range(39)), b"\x16\x03\x03\x00\x28" + b"\x0b" * 40)
        == []
    )


@pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3])
def test_a_handshake_by_openssl(tmp_path, program, version):
    program("openssl")
    pem = tmp_path / "server.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a.example"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    client, server = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(pem)
    server.maximum_version = version
    flights = [b""]
    for context, options in ((client, {"server_hostname": "a.example"}), (server, {"server_side": True})):
        received, sent = ssl.MemoryBIO(), ssl.MemoryBIO()
        received.write(flights[-1])
        with suppress(ssl.SSLWantReadError):
            context.wrap_bio(received, sent, **options).do_handshake()
        flights.append(sent.read())
    hellos = [(tls.CLIENT_HELLO, tls.NAMED, TLS_1_3, False), (tls.SERVER_HELLO, tls.UNSEEN, version, False)]
    assert exchanged(tmp_path, *flights[1:]) == hellos + [(tls.CERTIFICATE, tls.NAMED, 0, True)] * (version == TLS_1_2)


def test_real_devices_against_tshark(data, program, tmp_path):
    paths = sorted((data / "captures" / "benign" / "iot-sentinel").glob("*.pcap"))
    subprocess.run([program("mergecap"), "-a", "-w", tmp_path / "all.pcapng", *paths], check=True)
    fields = ["-dtcp.port==8443,tls", "-etls.handshake.type", "-etls.handshake.extensions_server_name"]
    command = [program("tshark"), "-nr", tmp_path / "all.pcapng", "-Ytls.handshake.type", "-Tfields", *fields]
    theirs = Counter()
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        kinds, name = line.split("\t")
        theirs.update((int(kind), kind == "1" and bool(name)) for kind in kinds.split(",") if kind in ("1", "2", "11"))
    events = (event for path in paths for event in events_of(path))
    assert Counter((kind, (kind, name) == (tls.CLIENT_HELLO, tls.NAMED)) for kind, name, _, _ in events) == theirs
    assert len(theirs) == 4

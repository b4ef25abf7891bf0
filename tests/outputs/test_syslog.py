import json
import re
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from tests.outputs.samples import EVENTS, INCIDENT, numbered, numbers_of, opened
from wardwatch.outputs import syslog
from wardwatch.outputs.formats import line

HEADER = "%protocol-version%|%pri-text%|%timereported:::date-rfc3339%|%hostname%|%app-name%|%msgid%"
INPUTS = {
    "udp": 'module(load="imudp")\ninput(type="imudp"',
    "tcp": 'module(load="imtcp")\ninput(type="imtcp"',
    "tls": 'module(load="imtcp" streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="x509/certvalid")'
    '\ninput(type="imtcp"',
}


def until(condition):
    for _ in range(1000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


class Rsyslog:
    def __init__(self, program, folder, transport):
        self.folder, self.transport = folder, transport
        self.kind = socket.SOCK_DGRAM if transport == "udp" else socket.SOCK_STREAM
        with socket.socket(type=self.kind) as spare:
            spare.bind(("127.0.0.1", 0))
            self.port = spare.getsockname()[1]
        (folder / "got").touch()
        (folder / "conf").write_text(f"""
            global(workDirectory="{folder}" processInternalMessages="on"
              defaultNetstreamDriverCAFile="{folder}/client.pem"
              defaultNetstreamDriverCertFile="{folder}/server.pem" defaultNetstreamDriverKeyFile="{folder}/server.key")
            template(name="parsed" type="string" string="{HEADER}\\t%msg%\\n")
            ruleset(name="sensor") {{ action(type="omfile" file="{folder}/got" template="parsed") }}
            {INPUTS[transport]} address="127.0.0.1" port="{self.port}" ruleset="sensor")
            action(type="omfile" file="{folder}/own")
        """)
        self.command = [program("rsyslogd"), "-n", "-f", folder / "conf", "-i", "NONE"]
        # Without one of its modules rsyslog starts all the same, and leaves the port free.
        with self.running(), socket.socket(type=self.kind) as spare, suppress(OSError):
            spare.bind(("127.0.0.1", self.port))
            said = (folder / "own").read_text().partition("\n")[0]
            pytest.skip(f"rsyslog is only partly installed, and cannot listen for {transport}: {said}")

    @contextmanager
    def running(self):
        own = self.folder / "own"
        own.write_text("")
        with subprocess.Popen(self.command) as process:
            try:
                until(lambda: "] start" in own.read_text() or process.poll() is not None)
                yield
            finally:
                process.kill()

    def output(self, **changes):
        table = {"kind": "syslog", "host": "127.0.0.1", "port": self.port, "transport": self.transport}
        if self.transport == "tls":
            files = {"ca": "server.pem", "certificate": "client.pem", "key": "client.key"}
            table |= {key: self.folder / name for key, name in files.items()}
        return opened(**table | changes)

    def received(self, count):
        until(lambda: (self.folder / "got").read_text().count("\n") >= count)
        return [text.split("\t") for text in (self.folder / "got").read_text().splitlines()]

    def numbers(self, count):
        return numbers_of(json.loads(message) for _, message in self.received(count))


@pytest.fixture(params=INPUTS)
def rsyslog(request, program, certificates):
    return Rsyslog(program, certificates, request.param)


@pytest.mark.parametrize("format", ["eve", "ocsf"])
def test_rsyslog_parses_every_event(rsyslog, format):
    with rsyslog.running():
        rsyslog.output(format=format).send([*EVENTS, replace(INCIDENT, reason="long " * 9000)])
        *found, (_, long) = rsyslog.received(len(EVENTS) + 1)
    assert [message for _, message in found] == [line(event, format, "ward 3") for event in EVENTS]
    assert found[0][0] == "1|local0.crit|2023-11-14T22:13:21+00:00|ward_3|wardwatch|alert"
    assert found[-1][0] == "1|local0.info|2023-11-14T23:13:20.250000+00:00|ward_3|wardwatch|heartbeat"
    assert "long long" in str(json.loads(long))
    assert len(long) < (2048 if rsyslog.transport == "udp" else 8192)


@pytest.mark.parametrize("transport", ["tcp", "tls"])
def test_rsyslog_takes_bare_lines_too(program, certificates, transport):
    rsyslog = Rsyslog(program, certificates, transport)
    with rsyslog.running():
        rsyslog.output(framing="newline").send(numbered(1, 2, 3))
        assert rsyslog.numbers(3) == [1, 2, 3]


def by_newline(stream):
    """What does not end in a newline is dropped."""
    return [text for text in stream if text.endswith(b"\n")]


def by_count(stream):
    messages = []
    while count := b"".join(iter(lambda: stream.read(1).strip(b" "), b"")):
        messages.append(stream.read(int(count)))
    return messages


@pytest.mark.parametrize(
    ("split", "table", "start"),
    [(by_newline, {}, rb"\d+ <"), (by_count, {}, rb"<"), (by_newline, {"framing": "newline"}, rb"<")],
)
def test_receivers_that_know_one_framing_get_every_event(split, table, start):
    def receive():
        with server.accept()[0] as link, link.makefile("rb") as stream:
            return split(stream)

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        received = pool.submit(receive)
        opened(kind="syslog", host="127.0.0.1", port=server.getsockname()[1], transport="tcp", **table).send(EVENTS)
    found = [re.fullmatch(start + rb"\d+>1 [^{]+(.*)\n", message)[1].decode() for message in received.result()]
    assert found == [line(event, "eve", "ward 3") for event in EVENTS]


def test_a_restart_swallows_nothing(rsyslog):
    output = rsyslog.output()
    with rsyslog.running():
        output.send(numbered(*range(50)))
        rsyslog.received(50)
    with rsyslog.running():
        output.send(numbered(50))
        rsyslog.received(51)
    with pytest.raises(ConnectionRefusedError):
        output.send(numbered(51))
    with rsyslog.running():
        output.send(numbered(51, 52))
        assert rsyslog.numbers(53) == list(range(53))


def test_both_ends_of_tls_are_verified(program, certificates):
    rsyslog = Rsyslog(program, certificates, "tls")
    with rsyslog.running():
        for ca in (None, certificates / "stranger.pem"):
            with pytest.raises(ssl.SSLCertVerificationError):
                rsyslog.output(ca=ca).send(numbered(1))
        with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
            rsyslog.output(host="localhost").send(numbered(2))
        for certificate, key in ((None, None), (certificates / "stranger.pem", certificates / "stranger.key")):
            with pytest.raises(OSError):  # noqa: PT011  an alert or a reset, whichever comes first
                rsyslog.output(certificate=certificate, key=key).send(numbered(3))
        rsyslog.output().send(numbered(4))
        assert rsyslog.numbers(1) == [4]


def test_a_receiver_that_does_not_read_is_an_outage(monkeypatch):
    monkeypatch.setattr(syslog, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        output = opened(kind="syslog", host="127.0.0.1", port=server.getsockname()[1], transport="tcp")
        closer = threading.Thread(target=lambda: [server.accept()[0].close() for _ in range(20)], daemon=True)
        closer.start()
        for _ in range(20):
            with pytest.raises(OSError):  # noqa: PT011  which error depends on when the close arrives
                output.send(numbered(1))
        closer.join()
        with pytest.raises(TimeoutError):
            output.send(numbered(1))

"""RFC 5424 messages over UDP (RFC 5426), TCP (RFC 6587) and TLS (RFC 5425)."""

import os
import re
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from wardwatch.incidents import Incident, Message, Notice
from wardwatch.outputs import TIMEOUT_SECONDS
from wardwatch.outputs.formats import Format, line

LONGEST_DATAGRAM = 2048  # what RFC 5426 asks all receivers to take
LONGEST_FRAME = 8000  # RFC 5425 asks for 8192, and rsyslog by default takes a little less
_CRITICAL, _ERROR, _WARNING, _NOTICE, _INFORMATIONAL = range(2, 7)
_DATAGRAM_GAP_SECONDS = 0.002  # a backlog at full speed would overrun the receiver's buffer
_ICMP_SECONDS = 0.2


@dataclass(frozen=True)
class SyslogOutput:
    host: str
    port: int
    is_udp: bool
    is_counted: bool
    tls: ssl.SSLContext | None
    facility: int
    format: Format
    sensor: str

    def send(self, events: Sequence[Message]) -> None:
        if self.is_udp:
            self._send_datagrams([self._message(event, LONGEST_DATAGRAM) for event in events])
        else:
            self._send_stream(b"".join(map(self._frame, events)))

    def close(self) -> None:
        """Nothing stays open between batches."""

    def _frame(self, event: Message) -> bytes:
        """The count includes the newline, so a receiver may go by either."""
        message = self._message(event, LONGEST_FRAME - 1) + b"\n"
        return b"%d %b" % (len(message), message) if self.is_counted else message

    def _message(self, event: Message, limit: int) -> bytes:
        if isinstance(event, Incident):
            kind, moment = "alert", event.last_seen if event.state == "closed" else event.opened
            severity = {1: _CRITICAL, 2: _ERROR}.get(event.severity, _WARNING)
        else:
            kind, severity = ("notice", _NOTICE) if isinstance(event, Notice) else ("heartbeat", _INFORMATIONAL)
            moment = event.time
        host = re.sub(r"[^!-~]", "_", self.sensor)[:255] or "-"
        header = f"<{self.facility * 8 + severity}>1 {moment.isoformat()} {host} wardwatch - {kind} - "
        # The line is ASCII, so it needs no byte order mark, which would keep receivers from seeing JSON.
        return (header + line(event, self.format, self.sensor, limit - len(header))).encode()

    def _send_datagrams(self, messages: list[bytes]) -> None:
        *others, last = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_DGRAM)
        for family, _, _, _, address in others:
            with suppress(OSError):
                return _send_datagrams(family, address, messages)
        return _send_datagrams(last[0], last[4], messages)

    def _send_stream(self, frames: bytes) -> None:
        """Syslog has no acknowledgement, but a receiver that answers our close with its own has read everything.

        Hence a connection for each batch: a write to one that was kept open succeeds even if the receiver is gone.
        """
        with socket.create_connection((self.host, self.port), TIMEOUT_SECONDS) as plain:
            if self.tls is None:
                plain.sendall(frames)
                _see_off(plain)
                return
            with self.tls.wrap_socket(plain, server_hostname=self.host) as secure:
                secure.sendall(frames)
                with suppress(ssl.SSLEOFError):  # many receivers close without a close_notify of their own
                    secure.unwrap()
                _see_off(secure)


def _send_datagrams(family: int, address: tuple[object, ...], messages: list[bytes]) -> None:
    with socket.socket(family, socket.SOCK_DGRAM) as link:
        link.settimeout(TIMEOUT_SECONDS)
        link.connect(address)
        for message in messages:
            link.send(message)
            time.sleep(_DATAGRAM_GAP_SECONDS)
        link.settimeout(_ICMP_SECONDS)
        with suppress(TimeoutError):
            link.recv(1)  # raises if the host has said that nobody listens


def _see_off(link: socket.socket) -> None:
    """Close our half, and raise unless the connection then ends in good order."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    link.shutdown(socket.SHUT_WR)
    # A receiver's close may cross our data on the wire. Only the end of the connection shows whether it was reset.
    while link.recv(4096) or _is_connected(link):
        if time.monotonic() > deadline:
            raise TimeoutError("the receiver did not confirm the end of the connection")
        time.sleep(0.005)
    if error := link.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(error, os.strerror(error))


def _is_connected(link: socket.socket) -> bool:
    try:
        link.getpeername()
    except OSError:
        return False
    return True

"""A POST of one JSON object for each event. No error of this module quotes the URL, a header or the answer."""

import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from wardwatch.errors import InputError
from wardwatch.incidents import Message
from wardwatch.outputs import TIMEOUT_SECONDS, Refused
from wardwatch.outputs.formats import Format, line

# These may be about the event. Any other failure, such as a wrong token or path, is an outage.
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class WebhookOutput:
    def __init__(
        self, url: str, headers: Callable[[], dict[str, str]], tls: ssl.SSLContext | None, format: Format, sensor: str
    ) -> None:
        self._url, self._headers, self._tls, self._format, self._sensor = urlsplit(url), headers, tls, format, sensor
        self._taken: set[str] = set()  # from a batch that then failed, and so will come again

    def send(self, events: Sequence[Message]) -> None:
        bodies = [line(event, self._format, self._sensor) for event in events]
        try:
            headers = {"Content-Type": "application/json", "User-Agent": "wardwatch"} | self._headers()
        except InputError as error:
            raise OSError(str(error)) from None
        for body in bodies:
            if body not in self._taken:
                status = self._post(body, headers)
                if status // 100 != 2:
                    raise (Refused if status in _REFUSALS else OSError)(f"the server answered with status {status}")
                self._taken.add(body)
        self._taken.difference_update(bodies)

    def close(self) -> None:
        """Nothing stays open between batches."""

    def _post(self, body: str, headers: dict[str, str]) -> int:
        url = self._url
        if self._tls is None:
            connection = HTTPConnection(url.netloc, timeout=TIMEOUT_SECONDS)
        else:
            connection = HTTPSConnection(url.netloc, timeout=TIMEOUT_SECONDS, context=self._tls)
        with closing(connection):
            connection.connect()
            # The socket's timeout is for each read, so an answer that trickles in would never meet it.
            alarm = threading.Timer(TIMEOUT_SECONDS, _cut, [connection.sock])
            alarm.daemon = True
            alarm.start()
            try:
                connection.request("POST", (url.path or "/") + (url.query and f"?{url.query}"), body.encode(), headers)
                with connection.getresponse() as answer:
                    return answer.status
            except HTTPException:
                raise OSError("the server gave no answer in HTTP") from None
            finally:
                alarm.cancel()


def _cut(link: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(link, socket.SHUT_RDWR)  # a TLS socket's own method would fall back to plain text

import json
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.outputs.samples import numbered, numbers_of, opened
from wardwatch.outputs import Refused, webhook


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answers.pop(0) if self.server.answers else 204
        self.server.requests.append((self.path, self.headers))
        if callable(answer):
            answer(self)
            return
        self.server.taken += [body] if answer < 300 else []
        self.send_response(answer, self.path)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(*answers, tls=None):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.answers, server.requests, server.taken = list(answers), [], []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/hook?key=secret"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_headers_and_a_renewed_token(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK_KEY", "two")
    token = tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbfone\r\n")
    headers = {"Authorization": {"file": token, "prefix": "Bearer "}, "X-Key": {"env": "HOOK_KEY"}, "X-Site": "north"}
    with serving() as server:
        output = opened(kind="webhook", url=server.url, headers=headers)
        output.send(numbered(1))
        token.unlink()
        with pytest.raises(OSError, match="token: cannot read"):
            output.send(numbered(2))
        token.write_text("new")
        output.send(numbered(2))
    (path, first), (_, second) = server.requests
    assert (path, first["Content-Type"]) == ("/hook?key=secret", "application/json")
    assert [first[name] for name in headers] == ["Bearer one", "two", "north"]
    assert second["Authorization"] == "Bearer new"


@pytest.mark.parametrize("status", [302, 307, 401, 403, 404, 429, 500, 503])
def test_an_outage_repeats_nothing_and_follows_no_redirect(status):
    with serving(200, status) as server:
        output = opened(kind="webhook", url=server.url)
        with pytest.raises(OSError, match=f"^the server answered with status {status}$"):
            output.send(numbered(1, 2, 3))
        output.send(numbered(1, 2, 3))
    assert (numbers_of(server.taken), len(server.requests)) == ([1, 2, 3], 4)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refusal_costs_only_its_event(status):
    with serving(200, status, status) as server:
        output = opened(kind="webhook", url=server.url)
        with pytest.raises(Refused):
            output.send(numbered(1, 2, 3))
        output.send(numbered(1))
        with pytest.raises(Refused):
            output.send(numbered(2))
        output.send(numbered(3))
    assert numbers_of(server.taken) == [1, 3]


def echo(request):
    request.wfile.write(request.raw_requestline)


def trickle(request):
    with suppress(OSError):
        for _ in range(200):
            request.wfile.write(b" ")
            time.sleep(0.05)
        request.send_response(200)
        request.end_headers()


@pytest.mark.parametrize("answer", [echo, trickle])
def test_a_broken_answer_is_an_outage_and_is_not_quoted(answer, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.5)
    with serving(answer) as server, pytest.raises(OSError, match=r"^(the server gave no answer in HTTP|timed out)$"):
        opened(kind="webhook", url=server.url).send(numbered(1))


def test_https_is_verified(certificates):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    with serving(tls=tls) as server:
        with pytest.raises(ssl.SSLCertVerificationError):
            opened(kind="webhook", url=server.url).send(numbered(1))
        opened(kind="webhook", url=server.url, ca=certificates / "server.pem").send(numbered(2))
    assert numbers_of(server.taken) == [2]

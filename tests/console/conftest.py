"""A real console on a free loopback port, and its callers. Clients do not follow redirects."""

import ssl
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from wardwatch.console.app import create_app
from wardwatch.console.cookies import signature
from wardwatch.console.server import listen, resolve, server_for
from wardwatch.sensor.store import Store


@pytest.fixture
def store(tmp_path, request):
    """On SQLite, or on each database for a test that also asks for `store_url`."""
    url = request.getfixturevalue("store_url") if "store_url" in request.fixturenames else tmp_path / "store.db"
    with Store(url) as opened:
        yield opened


@pytest.fixture
def app(store):
    return create_app(store)


@contextmanager
def _serving(app):
    with listen(resolve("127.0.0.1"), 0) as listener:
        server = server_for(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def console_url(app):
    with _serving(app) as url:
        yield url


@pytest.fixture
def new_client(console_url, store):
    """Makes a client. Given a name and a role, it is signed in to a new account and sends the CSRF header."""
    with ExitStack() as stack:

        def make(name=None, role=None):
            no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the usual ones is most of a test's time
            client = httpx.Client(base_url=console_url, verify=no_roots, trust_env=False, timeout=60)
            if name:
                store.add_account(name, role)
                secret = store.open_session(name, None)
                client.cookies.set(f"wardwatch-session-{client.base_url.port}", secret, "127.0.0.1")
                client.headers["X-CSRF-Token"] = signature(secret, "csrf")
            return stack.enter_context(client)

        yield make


@pytest.fixture
def anonymous(new_client):
    return new_client()


@pytest.fixture
def viewer(new_client):
    return new_client("vera", "viewer")


@pytest.fixture
def analyst(new_client):
    return new_client("ana", "analyst")

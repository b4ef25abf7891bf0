"""The console as an ASGI application."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from wardwatch.console import api
from wardwatch.console.gate import Gate
from wardwatch.console.jobs import Jobs
from wardwatch.console.refusals import EXPECTED, refusal
from wardwatch.sensor.store import Store

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def create_app(store: Store, hosts: Iterable[str] = LOOPBACK, is_tls: bool = False) -> FastAPI:
    """It answers only to the names in `hosts`. `is_tls` says that browsers reach it by HTTPS, itself or by a proxy."""
    app = FastAPI(
        title="wardwatch", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None, redirect_slashes=False
    )
    app.state.store, app.state.jobs, app.state.is_tls = store, Jobs(), is_tls
    app.add_middleware(Gate, hosts=tuple(hosts))
    for kind in EXPECTED:
        app.add_exception_handler(kind, refusal)
    app.include_router(api.router)
    if find_spec("wardwatch.console.pages") and hasattr(pages := import_module("wardwatch.console.pages"), "router"):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app

"""Listening for browsers."""

import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from wardwatch.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
    return listener


def server_for(
    app: FastAPI, certificate: Path | None = None, key: Path | None = None, proxy: str | None = None
) -> uvicorn.Server:
    """Only the `proxy`, an address or network, is believed when it says whom a request is from."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        proxy_headers=proxy is not None,
        forwarded_allow_ips=proxy,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        timeout_graceful_shutdown=3,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"{certificate}: cannot use this certificate and its key: {error.strerror}") from error
    return uvicorn.Server(config)

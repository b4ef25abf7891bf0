"""Listening for browsers."""

import os
import socket
import ssl
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from wardwatch.errors import InputError


def resolve(host: str) -> IPv4Address | IPv6Address:
    try:
        return ip_address(socket.getaddrinfo(host, None)[0][4][0])
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host!r}: it is neither an address nor a known name") from error


def listen(address: IPv4Address | IPv6Address, port: int) -> socket.socket:
    try:
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {address}, port {port}: {os.strerror(error.errno or 0)}") from error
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
        cause = "they are not PEM, or do not match" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(
            f"cannot use the certificate {certificate} and the key in {key or certificate}: {cause}"
        ) from error
    return uvicorn.Server(config)

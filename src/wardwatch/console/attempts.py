"""The limit on guessing passwords.

Failures are counted by name, whether or not it exists, and never by address alone: on loopback everyone has the same.
A browser that has signed in before is counted by itself, so strangers cannot lock its owner out.
"""

import asyncio
import hashlib
import logging
import math
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable
from datetime import timedelta
from weakref import WeakValueDictionary

from fastapi import HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from wardwatch.console.cookies import cookie, is_same, set_cookie, signature
from wardwatch.console.passwords import decoy_hash, is_password
from wardwatch.sensor.store.accounts import account_name

log = logging.getLogger(__name__)

WINDOW_SECONDS = 900
PER_SOURCE = 5  # failures for one name from one address, or from one known browser
PER_NAME = 50  # and from all addresses together
# Each failure costs a hash and they are made in turn, so a window's failures do not fill this, and push none out.
MAX_COUNTS = 200_000


class Attempts:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._decoy = decoy_hash()
        self._failures: OrderedDict[bytes, tuple[float, int]] = OrderedDict()  # when each count ends, and the count
        self._hashing = asyncio.Lock()
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._failures)

    async def verify(self, request: Request, name: str, password: str) -> str | None:
        """The account's password hash, if this is its password. Past the limit it raises a 429, right or wrong."""
        name, address = account_name(name), request.client.host if request.client else ""
        # One hash at a time bounds the memory, and lets no guess slip by the count. Addresses take turns at it.
        async with self._queues.setdefault(address, asyncio.Lock()), self._hashing:
            expected = await run_in_threadpool(request.app.state.store.password_hash, name) or self._decoy
            mark, _, proof = cookie(request, "browser").partition(".")
            if is_same(proof, signature(expected, mark)):
                limits = {_key(name, "browser", mark): PER_SOURCE}
            else:
                limits = {_key(name, "address", address): PER_SOURCE, _key(name): PER_NAME}
            self._refuse_if_over(limits)
            if await run_in_threadpool(is_password, password, expected):
                return expected
            if self._count(limits):  # the name is not logged: people type their password there by mistake
                log.warning("too many failed sign-ins for one name, the last from %s", address)
        return None

    def _refuse_if_over(self, limits: dict[bytes, int]) -> None:
        now = self._clock()
        while self._failures and next(iter(self._failures.values()))[0] <= now:
            self._failures.popitem(last=False)
        for key, limit in limits.items():
            ends, count = self._failures.get(key, (now, 0))
            if count >= limit:
                message = f"too many wrong passwords: try again in {math.ceil((ends - now) / 60)} min"
                raise HTTPException(429, message, {"Retry-After": str(math.ceil(ends - now))})

    def _count(self, limits: dict[bytes, int]) -> bool:
        """Returns whether a limit has been reached."""
        is_reached = False
        for key, limit in limits.items():
            ends, count = self._failures.get(key, (self._clock() + WINDOW_SECONDS, 0))
            self._failures[key] = ends, count + 1
            is_reached |= count + 1 >= limit
        while len(self._failures) > MAX_COUNTS:
            self._failures.popitem(last=False)
        return is_reached


def remember_browser(request: Request, response: Response, password_hash: str) -> None:
    """The mark lets nobody in, and is void once the password changes."""
    mark = secrets.token_urlsafe(16)
    set_cookie(request, response, "browser", f"{mark}.{signature(password_hash, mark)}", timedelta(days=90))


def _key(*parts: str) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()[:16]

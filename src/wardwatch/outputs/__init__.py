"""Where events go, and in what shape."""

from collections.abc import Sequence
from typing import Protocol

from wardwatch.incidents import Message

TIMEOUT_SECONDS = 10.0
"""For each step of a delivery over the network."""


class Refused(Exception):
    """The output works, but will not take these events as they are."""


class Output(Protocol):
    def send(self, events: Sequence[Message]) -> None:
        """Return once all were handed over as surely as the transport allows. OSError asks for another try."""

    def close(self) -> None: ...

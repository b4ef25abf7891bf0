"""TCP between the ward's hosts: connections that work, and attempts that fail."""

import math
from typing import Any

import numpy as np

from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import EMBEDDED, LINUX, Array, Hosts, is_v6
from wardwatch.simulation.wire.packets import (
    ACK,
    FIN,
    LINUX_OPTIONS,
    MSS_OPTION,
    NO_OPTIONS,
    RST,
    SYN,
    TCP,
    TIMESTAMP_OPTION,
    WINDOWS_OPTIONS,
    Packets,
    answers,
    build,
    where,
)
from wardwatch.simulation.wire.payloads import Text
from wardwatch.simulation.wire.segments import ABORT, CLOSE, END, OPEN, SEND, TURN, play

Seconds = Array | float

# By stack.
_SYN_OPTIONS = np.array([LINUX_OPTIONS, WINDOWS_OPTIONS, MSS_OPTION])
_SYN_WINDOWS = np.array([64240, 65535, 8192])
_SCALED_WINDOWS = np.array([502, 2052, 8192])


class Connections:
    """Opens as many connections as its arguments broadcast to. Each later call acts on all, or on those in `on`."""

    def __init__(self, ward: Ward, times: Seconds, clients: Hosts, servers: Hosts, port: Array | int) -> None:
        self.ward = ward
        count = np.broadcast(times, clients, servers, port).size
        ends = np.zeros((2, count), END)
        self._clients, self._servers = ends
        hosts = ends["host"]
        hosts[0], hosts[1] = clients, servers
        stack = hosts["stack"]
        shared = stack.max(axis=0)  # the stacks are listed from the most options to the fewest
        stamped, small = shared == LINUX, shared == EMBEDDED
        ends["port"][0], ends["port"][1] = ward.ports(count), port
        ends["ready"], ends["serves"][1] = -math.inf, True
        ends["seq"] = ward.rng.generator.integers(0, 1 << 32, (2, count))
        ends["byte_s"] = 8 / ward.rng.log(3e7, 1e9)
        ends["mss"] = 1460 - 12 * stamped - (20 if count and is_v6(hosts[0]) else 0)
        ends["flight"] = np.where(small, 4, 32)
        ends["options"] = np.where(stamped, TIMESTAMP_OPTION, NO_OPTIONS)
        ends["syn_options"] = _SYN_OPTIONS[stack[0]], _SYN_OPTIONS[shared]
        ends["syn_window"] = _SYN_WINDOWS[stack]
        ends["window"] = np.where(small, _SYN_WINDOWS[stack], _SCALED_WINDOWS[stack])
        self._play(OPEN, False, None, at=times)

    def __len__(self) -> int:
        return len(self._clients)

    @property
    def now(self) -> Array:
        """When each connection fell silent."""
        latest: Array = np.maximum(self._clients["ready"], self._servers["ready"])
        return latest

    def send(
        self,
        request: Text,
        reply: Text = b"",
        *,
        at: Seconds = -math.inf,
        wait: Seconds = 0.0,
        think: Seconds = 0.0,
        on: Array | None = None,
        by_server: bool = False,
    ) -> Packets:
        """A message and, after `think`, its reply. Arrays give one turn each, in order, even on one connection."""
        count = np.broadcast(at, wait, self._clients if on is None else on).size
        spans = {"request": self.ward.store(request, count), "reply": self.ward.store(reply, count)}
        return self._play(SEND, by_server, on, at=at, wait=wait, think=think, **spans)

    def greet(self, text: Text, wait: Seconds = 0.0) -> None:
        self.send(text, wait=wait, by_server=True)

    def close(self, *, at: Seconds = -math.inf, wait: Seconds = 0.0, by_server: bool = False) -> None:
        self._play(CLOSE, by_server, None, at=at, wait=wait)

    def abort(self, *, at: Seconds = -math.inf, by_server: bool = False) -> None:
        self._play(ABORT, by_server, None, at=np.maximum(at, self.now))

    def _play(self, action: int, by_server: bool, on: Array | None, **fields: Any) -> Packets:
        fields["connection"] = np.arange(len(self)) if on is None else on
        turns = np.zeros(np.broadcast(*fields.values()).shape, TURN)
        for name, values in fields.items():
            turns[name] = values
        ends = (self._servers, self._clients) if by_server else (self._clients, self._servers)
        return self.ward.add(play(action, *ends, turns))


def crafted(ward: Ward, times: Array, src: Hosts, dst: Hosts, flags: Array | int, **fields: Any) -> Packets:
    """Segments from a raw socket, which belong to no connection."""
    count, rng = len(times), ward.rng
    drawn = {
        "seq": rng.integers(0, 1 << 32, count),
        "ack": rng.integers(1, 1 << 32, count) * (flags & ACK > 0),
        "ip_id": rng.integers(0, 1 << 16, count),
        "window": rng.pick(1024, 512, 8192, 65535),
    }
    return ward.add(build(times, src, dst, TCP, kind=flags, **drawn | fields))


def reset(ward: Ward, packets: Packets) -> Packets:
    """What a closed port answers."""
    acks = packets["kind"] & ACK > 0
    consumed = packets["seq"] + packets["payload"]["length"] + (packets["kind"] & (SYN | FIN) > 0)
    fields = {"kind": np.where(acks, RST, RST | ACK), "seq": packets["ack"] * acks, "ack": consumed * ~acks}
    return ward.add(where(answers(packets, TCP, **fields), packets["kind"] & RST == 0))


def accept(ward: Ward, syns: Packets) -> Packets:
    """What an open port answers."""
    fields = {"seq": ward.rng.integers(0, 1 << 32, len(syns)), "ack": syns["seq"] + 1, "options": MSS_OPTION}
    return ward.add(answers(syns, TCP, kind=SYN | ACK, window=_SYN_WINDOWS[syns["dst"]["stack"]], **fields))


def fail(
    ward: Ward, times: Seconds, clients: Hosts, servers: Hosts, port: Array | int, refused: bool, retries: int = 2
) -> None:
    """Connection attempts by an ordinary stack that meet a reset, or silence and so are repeated with back-off."""
    syns = build(times, clients, servers, TCP, kind=SYN, dport=port)
    syns["sport"], syns["seq"] = ward.ports(len(syns)), ward.rng.integers(0, 1 << 32, len(syns))
    syns["options"], syns["window"] = _SYN_OPTIONS[syns["src"]["stack"]], _SYN_WINDOWS[syns["src"]["stack"]]
    for attempt in range(1 if refused else 1 + retries):
        ward.add(syns.copy())["time"] += 2**attempt - 1
    if refused:
        reset(ward, syns)

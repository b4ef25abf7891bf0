"""UDP, ICMP and ARP between the ward's hosts."""

from typing import Any

import numpy as np

from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import BROADCAST_MAC, LINK_V6, Array, Hosts, changed, is_v6
from wardwatch.simulation.wire.link import resolution
from wardwatch.simulation.wire.packets import (
    ECHO,
    ECHO_REPLY,
    ICMP,
    NEIGHBOUR,
    REPLY,
    UDP,
    UNREACHABLE,
    Packets,
    answers,
    build,
    where,
)
from wardwatch.simulation.wire.payloads import Padded, Text

PORT_UNREACHABLE = (UNREACHABLE, 3)


def udp(
    ward: Ward, times: Array | float, src: Hosts, dst: Hosts, port: Array | int, text: Text, sport: Any = None
) -> Packets:
    """Datagrams, each from a new port unless `sport` is given."""
    count = np.broadcast(times, src, dst, port).size
    sport = ward.ports(count) if sport is None else sport
    return ward.add(build(times, src, dst, UDP, sport=sport, dport=port, payload=ward.store(text, count)))


def respond(ward: Ward, requests: Packets, text: Text, answered: Array | bool = True) -> Packets:
    return ward.add(where(answers(requests, UDP, payload=ward.store(text, len(requests))), answered))


def ping(ward: Ward, times: Array, src: Hosts, dst: Hosts, answered: Array | bool = True, size: int = 56) -> Packets:
    fields = {"sport": ward.ports(), "dport": np.arange(1, len(times) + 1) & 0xFFFF}
    payload = ward.store(Padded(b"", size, "constant"))
    requests = ward.add(build(times, src, dst, ICMP, kind=ECHO, payload=payload, **fields))
    echo(ward, where(requests, answered))
    return requests


def echo(ward: Ward, requests: Packets) -> Packets:
    same = {name: requests[name] for name in ("sport", "dport", "payload")}
    return ward.add(answers(requests, ICMP, kind=ECHO_REPLY, **same))


def report(ward: Ward, packets: Packets, which: Array | bool, error: tuple[int, int] = PORT_UNREACHABLE) -> Packets:
    """ICMP errors that quote some UDP or echo packets, over IPv4."""
    which = which & (packets["dst"]["ip"] < LINK_V6)
    # The quote holds the IP id, so that has to be settled now.
    packets["ip_id"][which] = ward.rng.integers(0, 1 << 16, int(np.sum(which)))
    cause = where(packets, which)
    quote = {"quoted": cause["protocol"], "subject": cause["dst"]["ip"], "seq": cause["payload"]["length"]}
    quote |= {"ack": cause["ip_id"], "sport": cause["sport"], "dport": cause["dport"]}
    return ward.add(answers(cause, ICMP, kind=error[0], code=error[1], **quote))


def rate_limited(times: Array) -> Array:
    """Which of some rising times get an ICMP error from a host that sends a few at once and then one a second."""
    allowed: Array = (np.diff(np.floor(times), prepend=-np.inf) > 0) | (np.arange(len(times)) < 6)
    return allowed


def resolve_absent(ward: Ward, times: Array | float, asker: Hosts, absent: Hosts, tries: int = 3) -> None:
    """What a packet for a dead address on the link turns into: requests a second apart that nobody answers."""
    for attempt in range(tries):
        ward.add(resolution(times + attempt, asker, absent, answered=False))


def announce(ward: Ward, times: Array | float, host: Hosts, kind: int) -> Packets:
    """Gratuitous ARP as a request or a reply, or an unsolicited neighbour advertisement."""
    everyone = changed(host, mac=BROADCAST_MAC, hop=0)
    return ward.add(build(times, host, everyone, NEIGHBOUR, kind=REPLY if is_v6(host) else kind))

"""Whether an address or a MAC is among the parties that a label names."""

from collections.abc import Iterable
from ipaddress import ip_network

import numpy as np
from numpy.typing import NDArray

from wardwatch.bits import Records
from wardwatch.packets import IPV4


def covers(parties: Iterable[str], addresses: Records, macs: NDArray[np.int64] | None = None) -> NDArray[np.bool_]:
    """For each of `addresses`, whether it or its MAC is one of the parties or lies in one of their networks."""
    covered = np.zeros(len(addresses), np.bool_)
    high, low = addresses["high"].astype(np.uint64), addresses["low"].astype(np.uint64)
    for party in parties:
        if is_mac(party):
            covered |= macs == int(party.replace(":", ""), 16)
        else:
            network = ip_network(party)
            first = int(network.network_address) | (IPV4 if network.version == 4 else 0)
            mask = 2**128 - network.num_addresses
            covered |= (high & mask >> 64 == first >> 64) & (low & mask % 2**64 == first % 2**64)
    return covered


def is_mac(party: str) -> bool:
    """Of a party as the labels reader spells it."""
    return party.count(":") == 5 and "::" not in party

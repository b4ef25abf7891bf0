"""The faults of a mirror port."""

from dataclasses import dataclass

import numpy as np

from wardwatch.simulation.wire.addresses import GROUP_BIT
from wardwatch.simulation.wire.packets import Packets

_ODD = 0x2545F4914F6CDD1D  # a product with it has well-mixed high bits


@dataclass(frozen=True)
class Mirror:
    """Shares from 0 to 1: of address pairs seen twice, of pairs seen in one direction only, and of packets lost."""

    duplicates: float = 0.0
    one_way: float = 0.0
    loss: float = 0.0
    one_way_tags: bool = False  # whether, of two MACs, only the lower one's frames keep their VLAN tag

    def distort(self, packets: Packets) -> None:
        if self == Mirror():
            return
        pair = (packets["src"]["ip"] + packets["dst"]["ip"]) * _ODD
        copies = packets["copies"]
        copies[((pair >> 48 & 0x3FF) < self.duplicates * 0x400) & (copies > 0)] = 2
        # An attack keeps the attacker's direction: a label on traffic that cannot be seen would only mislead.
        hidden = packets["answer"] == (packets["attack"] | (pair >> 47 & 1 == 0))
        unicast = packets["dst"]["mac"] & GROUP_BIT == 0
        copies[((pair >> 36 & 0x3FF) < self.one_way * 0x400) & hidden & unicast] = 0
        # A hash of the packet stands for a random draw, so that other traffic has no say in which packets are lost.
        mixed = (np.round(packets["time"] * 1e9).astype(np.int64) ^ pair) * _ODD
        copies[((mixed ^ mixed >> 32) * _ODD >> 40 & 0xFFFFFF) < self.loss * 0x1000000] = 0

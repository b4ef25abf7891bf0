"""What a mirror port hides, and a running check for it that is cheap enough for a live link."""

import numpy as np

from wardwatch.bits import Records, item, layout, mixed, wide
from wardwatch.jit import kernel
from wardwatch.packets import ACK, GROUP, TCP

# The share from which each counts as high, and what it then blinds.
_BLIND_SPOTS = {
    "duplicate": (
        0.1,
        "The mirror shows packets more than once. Detection discounts the copies, but they inflate the counts here "
        "and can overload the mirror port, which then drops other traffic unseen.",
    ),
    "one_way": (
        0.25,
        "The mirror shows many connections in one direction only. Refused logins and answers to probes are then "
        "hidden, and attacks that travel in the missing direction are not seen at all.",
    ),
    "broadcast_only": (
        0.9,
        "Nearly all packets are broadcast or multicast, as on a switch port that is not a mirror. Port scans, "
        "floods, logins and messages between two devices are not seen.",
    ),
}
_SAMPLED = 4096
_PERIOD_SECONDS = 10
_LEAST_PACKETS = 100
_BOTH_WAYS = 3
_CONNECTION = layout(key=np.int64, packets=np.int64, directions=np.int64)


def blind_spot(name: str, share: float) -> str | None:
    """A plain sentence, where the share of such packets is high."""
    high, sentence = _BLIND_SPOTS[name]
    return sentence if share >= high else None


class MirrorCheck:
    """Judges the link anew in each period, from the first connections to claim a slot in a small table."""

    def __init__(self) -> None:
        self.finding: str | None = None
        self._connections = np.zeros(_SAMPLED, _CONNECTION)
        self._packets = self._grouped = 0
        self._began = 0.0

    def add(self, packets: Records, seconds: float) -> None:
        """`seconds` is the time on any steady clock."""
        if not self._packets:
            self._began = seconds
        self._grouped += _sample(self._connections, packets)
        self._packets += len(packets)
        if seconds - self._began >= _PERIOD_SECONDS and self._packets >= _LEAST_PACKETS:
            self._judge()

    def _judge(self) -> None:
        # A lone packet may be a forged one, or have its answer in the next period.
        seen = self._connections[self._connections["packets"] > 1]
        one_way = seen["packets"][seen["directions"] != _BOTH_WAYS].sum() / max(seen["packets"].sum(), _LEAST_PACKETS)
        self.finding = blind_spot("broadcast_only", self._grouped / self._packets) or blind_spot("one_way", one_way)
        self._connections[:] = 0
        self._packets = self._grouped = 0


@kernel
def _sample(connections: Records, packets: Records) -> int:
    """Note the directions of acknowledgements, which show that the other side has spoken; count packets to groups."""
    grouped = 0
    for packet in packets:
        grouped += packet.marks & GROUP != 0
        if packet.protocol == TCP and packet.flags & ACK:
            src = mixed(packet.src.low, packet.src.high + wide(packet.src_port))
            dst = mixed(packet.dst.low, packet.dst.high + wide(packet.dst_port))
            key = mixed(src + dst, wide(packet.vlan))
            connection = item(connections, key & (_SAMPLED - 1))
            if connection.key == key or not connection.packets:
                connection.key = key
                connection.packets += 1
                connection.directions |= 1 if src < dst else 2
    return grouped

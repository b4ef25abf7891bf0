"""What a capture holds, and what the way it was taken hides from detection."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from wardwatch.jit import kernel
from wardwatch.traffic.bits import Records
from wardwatch.traffic.meter import Meter
from wardwatch.traffic.mirror import blind_spot
from wardwatch.traffic.packets import GROUP, SECOND, Batch, is_group, is_unspecified, protocol_name
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker


@dataclass(frozen=True)
class Share:
    share: float
    packets: int
    of: int
    blinds: str | None  # a plain sentence, where the share is high


@dataclass(frozen=True)
class Volume:
    packets: int
    bytes: int
    flows: int


@dataclass(frozen=True)
class Summary:
    packets: int  # every packet record, decoded or not
    skipped: dict[str, int]
    bytes: int  # of the decoded packets, on the wire
    flows: int
    devices: int
    first_seen: str | None
    last_seen: str | None
    duration_s: float
    protocols: dict[str, Volume]
    shares: dict[str, Share]
    evictions: dict[str, dict[str, int]]


def summarise(stream: Stream, show: Callable[[int], object] = lambda position: None) -> Summary:
    """Read the stream to its end. `show` is told how many bytes have been read."""
    tracker, meter, tally = Tracker(stream.secret), Meter(), _Tally()

    def metered() -> Iterator[Batch]:
        for batch in stream.watched(show):
            tally.add_packets(batch.packets)
            for flows in meter.feed(batch):
                tally.add_flows(flows)
            yield batch
        for flows in meter.finish():
            tally.add_flows(flows)

    deque(tracker.rows(metered()), maxlen=0)
    decoded = tally.packets.total()
    return Summary(
        packets=stream.packets,
        skipped=dict(stream.skipped.most_common()),
        bytes=tally.bytes.total(),
        flows=meter.finished,
        devices=_count_devices(tracker.hosts),
        first_seen=_utc(tally.first) if decoded else None,
        last_seen=_utc(tally.last) if decoded else None,
        duration_s=(tally.last - tally.first) / SECOND if decoded else 0.0,
        protocols={
            protocol_name(number): Volume(packets, tally.bytes[number], tally.flows[number])
            for number, packets in tally.packets.most_common()
        },
        shares={
            "duplicate": _share("duplicate", stream.duplicates, decoded),
            "one_way": _share("one_way", tally.one_way, tally.acknowledging),
            "broadcast_only": _share("broadcast_only", tally.grouped, decoded),
        },
        evictions={"tracker": tracker.evictions, "meter": {"flows": meter.evictions}},
    )


@dataclass
class _Tally:
    packets: Counter[int] = field(default_factory=Counter)  # these three are by protocol
    bytes: Counter[int] = field(default_factory=Counter)
    flows: Counter[int] = field(default_factory=Counter)
    first: int = 2**63 - 1
    last: int = 0
    grouped: int = 0
    acknowledging: int = 0
    one_way: int = 0

    def add_packets(self, packets: Records) -> None:
        self.first = int(packets["time"].min(initial=self.first))
        self.last = int(packets["time"].max(initial=self.last))
        self.grouped += int(np.count_nonzero(packets["marks"] & GROUP))

    def add_flows(self, flows: Records) -> None:
        sides, protocols = flows["sides"], flows["protocol"].copy()
        packets, sizes = sides["packets"].sum(axis=1), sides["bytes"].sum(axis=1)
        for number in np.unique(protocols).tolist():
            chosen = protocols == number
            self.packets[number] += int(packets[chosen].sum())
            self.bytes[number] += int(sizes[chosen].sum())
            self.flows[number] += int(chosen.sum())
        # An acknowledgement shows that the other side has spoken. An unanswered SYN or datagram shows nothing.
        acknowledges = sides["ack"].any(axis=1)
        self.acknowledging += int(packets[acknowledges].sum())
        self.one_way += int(packets[acknowledges & ~sides["packets"].all(axis=1)].sum())


def _share(name: str, packets: int, of: int) -> Share:
    share = packets / of if of else 0.0
    return Share(share, packets, of, blind_spot(name, share))


def _utc(time: int) -> str:
    return f"{np.datetime64(time, 'ns')}Z"


def _count_devices(hosts: Records) -> int:
    devices = np.empty(len(hosts), np.int64)
    return len(np.unique(devices[: _list_senders(hosts, devices)]))


@kernel
def _list_senders(hosts: Records, devices: Records) -> int:
    """A MAC with no address of its own is only the front of the devices behind it."""
    count = 0
    for host in hosts:
        if host.heard and (host.own if host.is_link else not (is_unspecified(host.address) or is_group(host.address))):
            devices[count] = host.device
            count += 1
    return count

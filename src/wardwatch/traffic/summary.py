"""What a capture holds, and what the way it was taken hides from detection."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from wardwatch.bits import Records, item, layout
from wardwatch.jit import kernel
from wardwatch.packets import ARP, GROUP, SECOND, Batch, is_group, is_unspecified, protocol_name
from wardwatch.traffic.meter import Meter
from wardwatch.traffic.mirror import BROADCAST_SHARE, ONE_WAY_SHARE
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker

# The share from which each counts as high, and what it then blinds.
_BLIND_SPOTS = {
    "duplicate": (
        0.1,
        "The mirror shows packets more than once. Detection discounts the copies, but they inflate the counts here "
        "and can overload the mirror port, which then drops other traffic unseen.",
    ),
    "one_way": (
        ONE_WAY_SHARE,
        "The mirror shows many connections in one direction only. Refused logins and answers to probes are then "
        "hidden, and attacks that travel in the missing direction are not seen at all.",
    ),
    "broadcast_only": (
        BROADCAST_SHARE,
        "Nearly all packets are broadcast or multicast, as on a switch port that is not a mirror. Port scans, "
        "floods, logins and messages between two devices are not seen.",
    ),
}
_TALLY = layout(
    first=np.int64,
    last=np.int64,
    grouped=np.int64,  # these three count packets
    acknowledging=np.int64,
    one_way=np.int64,
    volumes=(layout(packets=np.int64, bytes=np.int64, flows=np.int64), ARP + 1),  # by protocol
)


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
    tracker, meter, tallies = Tracker(stream.secret), Meter(), np.zeros(1, _TALLY)
    tallies["first"] = np.iinfo(np.int64).max

    def metered() -> Iterator[Batch]:
        for batch in stream.watched(show):
            _tally_packets(tallies, batch.packets)
            for flows in meter.feed(batch):
                _tally_flows(tallies, flows)
            yield batch
        for flows in meter.finish():
            _tally_flows(tallies, flows)

    deque(tracker.rows(metered()), maxlen=0)
    first, last, grouped, acknowledging, one_way, volumes = tallies[0].item()
    decoded = int(volumes["packets"].sum())
    busiest = np.argsort(-volumes["packets"], kind="stable")[: np.count_nonzero(volumes["packets"])]
    return Summary(
        packets=stream.packets,
        skipped=dict(stream.skipped.most_common()),
        bytes=int(volumes["bytes"].sum()),
        flows=meter.finished,
        devices=_count_devices(tracker.hosts),
        first_seen=_utc(first) if decoded else None,
        last_seen=_utc(last) if decoded else None,
        duration_s=(last - first) / SECOND if decoded else 0.0,
        protocols={protocol_name(number): Volume(*volumes[number].item()) for number in busiest.tolist()},
        shares={
            "duplicate": _share("duplicate", stream.duplicates, decoded),
            "one_way": _share("one_way", one_way, acknowledging),
            "broadcast_only": _share("broadcast_only", grouped, decoded),
        },
        evictions={"tracker": tracker.evictions, "meter": {"flows": meter.evictions}},
    )


@kernel
def _tally_packets(tallies: Records, packets: Records) -> None:
    tally = tallies[0]
    for packet in packets:
        tally.first, tally.last = min(tally.first, packet.time), max(tally.last, packet.time)
        tally.grouped += packet.marks & GROUP != 0


@kernel
def _tally_flows(tallies: Records, flows: Records) -> None:
    tally = tallies[0]
    for flow in flows:
        forward, backward, volume = flow.sides[0], flow.sides[1], item(tally.volumes, flow.protocol)
        packets = forward.packets + backward.packets
        volume.packets += packets
        volume.bytes += forward.bytes + backward.bytes
        volume.flows += 1
        # An acknowledgement shows that the other side has spoken. An unanswered SYN or datagram shows nothing.
        if forward.ack or backward.ack:
            tally.acknowledging += packets
            tally.one_way += 0 if forward.packets and backward.packets else packets


def _share(name: str, packets: int, of: int) -> Share:
    share = packets / of if of else 0.0
    high, sentence = _BLIND_SPOTS[name]
    return Share(share, packets, of, sentence if share >= high else None)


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

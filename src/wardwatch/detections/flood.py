"""Floods: far more unanswered packets, new connections or MQTT messages than a service's clients would send."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wardwatch.detections import filters
from wardwatch.detections.family import Counts, Family
from wardwatch.incidents import Incident
from wardwatch.traffic import features as f

_PINGS = {"ICMP": "icmp", "IPv6-ICMP": "icmpv6"}
_CROWD = 20  # senders in one second, past which they are counted and not told apart


def _packets(incident: Incident) -> list[str]:
    if incident.protocol in _PINGS:  # a smurf's echoes come from the whole subnet
        return [filters.host(incident.victim), _PINGS[incident.protocol]]
    return filters.conversation(incident, by_victim=True)


def _heavy(weights: Mapping[str, float]) -> list[str]:
    """A client that retries in vain during a flood sends far less than those that cause it."""
    least = max(weights.values(), default=0) / 10
    return [address for address, weight in weights.items() if weight >= least]


def _party_counts(row: NDArray[np.float32], role: int, is_mixed: bool) -> tuple[int, int]:
    is_crowd = role == f.RECEIVER and is_mixed and row[f.PEERS] >= _CROWD
    return round(row[f.PEERS + f.TEN]) if is_crowd else 1, 1


FAMILY = Family(
    name="flood",
    signature_id=9_100_002,
    signature="Flood",
    category="Attempted Denial of Service",
    severity=1,
    techniques=("T1498", "T1499"),
    basis="model",
    needs=("unicast",),
    label="Flood",
    deed="flooded",
    risk="Vital signs and alarms from the target may arrive late or not at all.",
    innocent="devices that all reconnect after an outage, a switching loop or a load test",
    steps=(
        "Tell the ward's nurse in charge, so that staff can check patients at the bedside.",
        "Trace the traffic to its switch port or uplink. Source addresses in a flood may be forged.",
        "Limit or block it there, and not at the target, whose clinical traffic must go on.",
        "Afterwards, confirm that the target has reconnected and that its alarms arrive.",
    ),
    grouped_by="victim",
    has_forged_crowds=True,
    packets=_packets,
    log_label="(flood|[^a-z]d?dos([^a-z]|$))",
    counts=Counts(
        trail=f.LOAD,
        sign="volume",
        inputs={
            f.RECEIVER: (
                *f.at((f.ONE, f.TEN), f.PRESSURE, f.JUNK, f.STRANGERS, f.ECHOES, f.UNSOLICITED_BYTES),
                *f.at((f.ONE, f.TEN), f.SURPLUS_FLOWS, f.SURPLUS_SESSIONS, f.SURPLUS_CONNECTS),
            ),
            f.SENDER: f.at((f.ONE, f.TEN), f.MQTT_PUBLISHES, f.MQTT_BYTES),
        },
        volumes={f.RECEIVER: f.at((f.TEN,), f.PEERS, f.FLOWS, f.SESSIONS)},
        size=f.at((f.TEN,), f.UNSOLICITED, f.FLOWS, f.ECHOES, f.MQTT_PUBLISHES, f.MQTT_CONNECTS),
        least_size=100,
        least_weight=5,  # or the fading counts of any attack would be pinned on the device's next message
        # The trees read sums of these. A ping is an unanswered datagram too, so it comes first and wins the tie.
        kinds={
            f.RECEIVER: f.at(
                (f.TEN,), f.ECHOES, f.HALF_OPEN, f.STRAY_TCP, f.LONE_DATAGRAMS, f.MQTT_CONNECTS, f.SESSIONS
            )
        },
        party_counts=_party_counts,
        involved=_heavy,
        also_true=("slow_dos", "scan"),
        # Floods differ more than other attacks do, so each allowance hides a far smaller share of them. A pattern that
        # covers many of them is a flood itself.
        most_blind_spots=1.0,
        widest_allowance=0.15,
    ),
)

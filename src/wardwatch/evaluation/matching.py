"""Matching a capture's incidents to its labelled attacks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from wardwatch.incidents import NOBODY, Incident, Notice
from wardwatch.packets import ADDRESS, address_halves
from wardwatch.traffic.labels import Attack
from wardwatch.traffic.parties import covers

_SLACK_SECONDS = 2


@dataclass
class Outcome:
    """What became of one attack."""

    attack: Attack
    right: list[Incident] = field(default_factory=list)
    """Incidents with its family, its victim and, where the label names one, its attacker."""
    others: list[Incident] = field(default_factory=list)
    """Further incidents that involve its parties while it lasted."""

    @property
    def caught(self) -> bool:
        return bool(self.right)

    @property
    def seconds_to_alert(self) -> float:
        """For a caught attack. An incident that was open already makes it 0."""
        return max(min(incident.opened for incident in self.right).timestamp() - self.attack.start, 0.0)

    @property
    def incidents(self) -> int:
        return len(self.right) + len(self.others)


def match(incidents: Iterable[Incident], attacks: Sequence[Attack]) -> tuple[list[Outcome], list[Incident]]:
    """Each attack's outcome, and the false incidents: those that no attack accounts for."""
    outcomes, false = [Outcome(attack) for attack in attacks], []
    for incident in incidents:
        during = [outcome for outcome in outcomes if _overlap(incident, outcome.attack)]
        right = [outcome for outcome in during if _is_right(incident, outcome.attack)]
        related = [outcome for outcome in during if _is_related(incident, outcome.attack)]
        for outcome in right:
            outcome.right.append(incident)
        if related and not right:
            related[0].others.append(incident)
        elif not right:
            false.append(incident)
    return outcomes, false


def innocents(incidents: Iterable[Incident], attacks: Sequence[Attack]) -> list[Incident]:
    """Those that name a host which took no part in any attack then. An attack with no listed attacker may have any."""

    def may_name(incident: Incident, attack: Attack) -> bool:
        if not attack.attackers:
            return _among(attack.victims, incident.victim)
        is_posed_as = incident.attacker_mac in attack.attackers and incident.attacker == incident.claimed
        return _among(attack.attackers, incident.attacker, incident.attacker_mac) and not is_posed_as

    return [
        incident
        for incident in incidents
        if (incident.attacker != NOBODY or incident.attacker_mac)
        and not any(_overlap(incident, attack) and may_name(incident, attack) for attack in attacks)
    ]


def notices_of(notices: Iterable[Notice], attack: Attack) -> list[Notice]:
    """The anomalies that name one of the attack's parties while it lasted."""
    return [
        notice
        for notice in notices
        if notice.kind == "anomaly"
        and notice.device
        and attack.start - _SLACK_SECONDS <= notice.time.timestamp() <= attack.end + _SLACK_SECONDS
        and _among(attack.attackers + attack.victims, notice.device, notice.mac)
    ]


def _overlap(incident: Incident, attack: Attack) -> bool:
    first, last = incident.first_seen.timestamp(), incident.last_seen.timestamp()
    return first <= attack.end + _SLACK_SECONDS and last >= attack.start - _SLACK_SECONDS


def _is_right(incident: Incident, attack: Attack) -> bool:
    return (
        incident.family == attack.family
        and (not attack.victims or _among(attack.victims, incident.victim))
        and (not attack.attackers or _among(attack.attackers, incident.attacker, incident.attacker_mac))
    )


def _is_related(incident: Incident, attack: Attack) -> bool:
    return _among(attack.victims, incident.victim) or _among(attack.attackers, incident.attacker, incident.attacker_mac)


def _among(parties: Iterable[str], address: str, mac: str | None = None) -> bool:
    addresses = np.array([address_halves(address)], ADDRESS)
    return bool(covers(parties, addresses, np.array([int(mac.replace(":", ""), 16)]) if mac else None)[0])

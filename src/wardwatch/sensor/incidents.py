"""Merging alerts into incidents: one flood is one incident, and a scan that comes back later is another."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Iterator
from ipaddress import ip_network
from itertools import count
from typing import Literal

from wardwatch.incidents import Exchange, Incident, Notice, moment
from wardwatch.packets import IPV4, SCTP, SECOND, TCP, UDP, mac_text, protocol_name, to_address
from wardwatch.sensor.decisions import Address, Alert
from wardwatch.sensor.envelopes import LEARNING_SECONDS
from wardwatch.sensor.evidence import RowEvidence
from wardwatch.sensor.families import ANOMALY, FAMILIES
from wardwatch.sensor.reasons import reason
from wardwatch.traffic import features as f
from wardwatch.traffic.tracking.windows import VARIED_FLOW, VARIED_PEER, VARIED_SERVICE

MAX_OPEN = 10_000
_MAX_PAIRS, _MOST_EXCHANGES = 64, 20
_SEATS = 3
_NOTICE, _UNKNOWN, _KNOWN = range(3)


class _Case:
    """An incident that is still gathering alerts."""

    def __init__(self, alert: Alert, name: object, schema: str) -> None:
        self.schema, self.escalated = schema, False
        self.names: list[object] = []
        self.first = self.last = int(alert.candidate["parties"]["first"])
        self.id = hashlib.sha256(repr((name, self.first)).encode()).hexdigest()[:16]
        self.deadline = 0.0
        self.take_for(alert)

    def take_for(self, alert: Alert) -> None:
        """Start on the evidence anew, as what this alert says the attack is."""
        self.family, self.rank, self.peak = alert.family, _rank(alert), alert
        self.opened = (int(alert.candidate["second"]) + 1) * SECOND
        self.score, self.size, self.varied = 0.0, -1.0, 0
        self.weights: defaultdict[tuple[Address, Address], float] = defaultdict(float)
        self.details: dict[tuple[Address, Address], tuple[int, int, int, int, Address]] = {}
        self.rows = RowEvidence(alert)
        self.add(alert)

    def add(self, alert: Alert) -> None:
        candidate = alert.candidate
        src, dst, mac, _, last, weight, src_port, dst_port, protocol, varied = candidate["parties"].item()
        self.last, self.score = max(self.last, last), max(self.score, alert.score)
        self.deadline = max(self.deadline, float(candidate["now"]) + float(candidate["patience"]))
        pair, details = (src, dst), (mac, protocol, src_port, dst_port, candidate["claimed"].item())
        if pair not in self.weights and len(self.weights) == _MAX_PAIRS:
            lightest = min(self.weights, key=self.weights.__getitem__)
            del self.weights[lightest], self.details[lightest]
        self.weights[pair] += weight
        before = self.details.setdefault(pair, details)
        self.varied |= varied | VARIED_FLOW * (before != details or len(self.weights) > 1)
        self.varied |= VARIED_SERVICE * (before[1::2] != details[1::2])
        size = alert.score + sum(float(alert.values[column]) for column in FAMILIES[self.family].size)
        self.rows.add(alert, size)
        if size > self.size:
            self.size, self.peak = size, alert.kept()

    def incident(self, state: Literal["open", "closed"]) -> Incident:
        src, dst = max(self.weights, key=self.weights.__getitem__)
        mac, protocol, src_port, dst_port, claimed = self.details[src, dst]
        is_spoofing = self.peak.candidate["trail"] == f.CLAIMS
        if is_spoofing and src == (0, 0):  # a forger's own address may show only late
            src = next((other for other, _ in reversed(self.weights) if other != src), (0, IPV4))
        ports = self._ports(protocol, src_port, dst_port)
        attackers, victims = self._numbers()
        attacker, victim = str(to_address(*src)), str(to_address(*dst))
        claimed_text = str(to_address(*claimed)) if is_spoofing else None
        if self.family == f.CLAIMS:
            lead_in = f"{mac_text(mac)} posed as {claimed_text}{'' if claimed == dst else f' towards {victim}'}. "
        elif victims > 1 and self.family == f.PROBES:
            lead_in = f"{attacker} probed about {victims:,} hosts, among them some in {_subnet(victim)}. "
        else:
            lead_in = ""
        return Incident(
            id=self.id,
            state=state,
            family=FAMILIES[self.family].name,
            score=round(self.score, 4),
            first_seen=moment(self.first),
            last_seen=moment(self.last),
            opened=moment(self.opened),
            attacker=attacker,
            attacker_mac=mac_text(mac) if mac else None,
            attackers=attackers,
            victim=victim,
            victims=victims,
            claimed=claimed_text,
            vlan=int(self.peak.candidate["vlan"]) & 0xFFF or None,
            protocol=None if is_spoofing else protocol_name(protocol),
            src_port=ports[0],
            dst_port=ports[1],
            reason=lead_in + reason(self.peak),
            severity=FAMILIES[self.family].severity,
            escalated=self.escalated,
            evidence=self.rows.evidence(self._exchanges(), self.schema),
        )

    def notice(self) -> Notice:
        case = self.incident("closed")
        device, mac = (
            (case.attacker, case.attacker_mac) if self.peak.candidate["role"] == f.SENDER else (case.victim, None)
        )
        reason = f"{case.reason} The device is new, so its baseline is still being learned."
        return Notice("anomaly", case.first_seen, device, case.vlan, reason, mac)

    def _exchanges(self) -> tuple[Exchange, ...]:
        exchanges = []
        for src, dst in heapq.nlargest(_MOST_EXCHANGES, self.weights, key=self.weights.__getitem__):
            _, protocol, src_port, dst_port, _ = self.details[src, dst]
            ports = self._ports(protocol, src_port, dst_port)
            ends = str(to_address(*src)), str(to_address(*dst))
            exchanges.append(Exchange(*ends, protocol_name(protocol), *ports, round(self.weights[src, dst], 1)))
        return tuple(exchanges)

    def _ports(self, protocol: int, src_port: int, dst_port: int) -> tuple[int | None, int | None]:
        """Those on which all the evidence agrees."""
        if protocol not in (TCP, UDP, SCTP) or self.peak.candidate["trail"] == f.CLAIMS or self.varied & VARIED_SERVICE:
            return None, None
        return None if self.varied & VARIED_FLOW else src_port, dst_port

    def _numbers(self) -> tuple[int, int]:
        """Attackers and victims: those with a real part of the evidence or, in a crowd, the window's count."""
        least = max(self.weights.values()) / 10
        pairs = [pair for pair, weight in self.weights.items() if weight >= least]
        attackers, victims = len({src for src, _ in pairs}), len({dst for _, dst in pairs})
        values = self.peak.values
        evidence = self.peak.candidate["trail"]
        if evidence == f.PROBES:
            victims = max(victims, round(values[f.SILENT_HOSTS + f.SCALES - 1]))
        elif evidence == f.CLAIMS:
            attackers = 1
        elif evidence == f.LOAD and self.peak.candidate["role"] == f.RECEIVER and self.varied & VARIED_PEER:
            attackers = max(attackers, round(values[f.PEERS + 1]) if values[f.PEERS] >= 20 else 1)
        return attackers, victims


def _rank(alert: Alert) -> int:
    return _KNOWN if alert.family != ANOMALY else _NOTICE if alert.age < LEARNING_SECONDS else _UNKNOWN


def _subnet(address: str) -> str:
    return str(ip_network(f"{address}/{64 if ':' in address else 24}", strict=False))


class Incidents:
    """Give it alerts in time order. It yields each incident when it opens, when it escalates and when it closes.

    An attack that builds up may be an anomaly first, and escalates once a tree knows it. The anomaly of a new device
    that never escalates ends as a notice.
    """

    def __init__(self, schema: str = f.SCHEMA) -> None:
        self._schema = schema
        self._cases: dict[object, _Case] = {}  # under each of their names
        self._deadlines: list[tuple[float, int, _Case]] = []
        self._serials = count()

    def add(self, alert: Alert) -> Iterator[Incident | Notice]:
        yield from self.close_until(float(alert.candidate["now"]))
        names, seats = _names(alert, alert.family)
        case = self._find([*names, *seats[-1:]]) or self._find(_names(alert, ANOMALY)[0])
        if case and case.rank >= _rank(alert):
            case.add(alert)
            return
        if case:
            case.escalated = case.rank != _NOTICE
            self._unlist(case)
            case.take_for(alert)
        else:
            while len(self._deadlines) >= MAX_OPEN:
                yield from self._review_first()
            case = _Case(alert, names[0], self._schema)
            heapq.heappush(self._deadlines, (case.deadline, next(self._serials), case))
        free_seats = [seat for seat in seats if seat not in self._cases]
        case.names = [name for name in names if name not in self._cases] + free_seats[:1]
        self._cases |= dict.fromkeys(case.names, case)
        if case.rank != _NOTICE:
            yield case.incident("open")

    def close_until(self, now: float) -> Iterator[Incident | Notice]:
        """Close the incidents that have had no alert for longer than their evidence usually pauses."""
        while self._deadlines and self._deadlines[0][0] < now:
            yield from self._review_first()

    def _find(self, names: list[object]) -> _Case | None:
        return next((self._cases[name] for name in names if name in self._cases), None)

    def _unlist(self, case: _Case) -> None:
        for name in case.names:
            del self._cases[name]

    def _review_first(self) -> Iterator[Incident | Notice]:
        deadline, serial, case = heapq.heappop(self._deadlines)
        if case.deadline > deadline:
            heapq.heappush(self._deadlines, (case.deadline, serial, case))
        else:
            self._unlist(case)
            yield case.notice() if case.rank == _NOTICE else case.incident("closed")


def _names(alert: Alert, family: int) -> tuple[list[object], list[object]]:
    """The names under which an alert's case is found, and the seats that its victim has for attackers."""
    (attacker, victim), grouped_by = alert.ends, FAMILIES[int(alert.candidate["trail"])].grouped_by
    party = int(alert.candidate["parties"]["src_mac"]) if grouped_by == "mac" else alert.ends[grouped_by == "victim"]
    names: list[object] = [(family, grouped_by, party)]
    if family == ANOMALY:  # which may show at both its ends
        names.append((family, "pair", attacker, victim))
    if grouped_by != "attacker":
        return names, []
    # One address on two VLANs is one party, and so is one device under two addresses.
    names.append((family, "device", int(alert.candidate["device"])))
    # A victim's first attackers get an incident each, and all later ones share the last.
    return names, [(family, "seat", victim, seat) for seat in range(_SEATS)]

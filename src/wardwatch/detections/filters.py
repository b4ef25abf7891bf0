"""Terms for the Wireshark display filters that find an incident's packets in a capture."""

import math
from collections.abc import Iterable
from ipaddress import ip_address

from wardwatch.incidents import NOBODY, Incident

MOST_HOSTS = 4
"""More parties than this are a crowd. Only some of a crowd are on record, so a filter leaves its side open."""

# An attack is flagged only once there is evidence of it, and outlasts its last evidence: connections are closed, and
# poisoned caches go on diverting traffic. With one side open, more time would mostly add bystanders.
MARGINS, _CROWD_MARGINS = (60, 240), (60, 2)


def margins(incident: Incident) -> tuple[int, int]:
    return _CROWD_MARGINS if max(incident.attackers, incident.victims) > MOST_HOSTS else MARGINS


def period(incident: Incident, before: int, after: int) -> list[str]:
    since = math.floor(incident.first_seen.timestamp()) - before
    until = math.floor(incident.last_seen.timestamp()) + after
    return [f"frame.time_epoch >= {since}", f"frame.time_epoch < {until}"]


def conversation(incident: Incident, by_victim: bool = False) -> list[str]:
    """Both directions between the parties, so that the victim's answers show, on their port if there is one."""
    terms = between(incident, incident.protocol == "ARP", by_victim)
    if incident.dst_port is not None and incident.protocol in ("TCP", "UDP", "SCTP"):
        port = f"{incident.protocol.lower()}.port == {incident.dst_port:d}"
        # A fragment after the first shows no port.
        terms.append(any_of([port, "ip.flags.mf == 1", "ipv6.fraghdr"]) if incident.protocol == "UDP" else port)
    return terms


def between(incident: Incident, with_arp: bool, by_victim: bool = False) -> list[str]:
    """Where both sides are crowds, the attackers on record stand for it, or else `by_victim` the victims."""
    attackers, victims = parties(incident)
    if incident.forged_source or incident.attacker == NOBODY:  # its packets carry other addresses than its own
        is_few = incident.victims <= len(victims) <= MOST_HOSTS
        terms = [mac(incident.attacker_mac)] if incident.attacker_mac else []
        return [*terms, _hosts(victims, with_arp)] if is_few or not terms else terms
    sides = (attackers, incident.attackers), (victims, incident.victims)
    ends = [hosts for hosts, count in sides if count <= len(hosts) <= MOST_HOSTS]
    return [_hosts(hosts, with_arp) for hosts in ends or [victims if by_victim else attackers]]


def parties(incident: Incident) -> tuple[set[str], set[str]]:
    """The attackers and the victims of its heaviest exchanges."""
    exchanges = incident.evidence.exchanges
    return {incident.attacker, *(one.src for one in exchanges)}, {incident.victim, *(one.dst for one in exchanges)}


def host(text: str) -> str:
    address = ip_address(text)
    return f"{'ip' if address.version == 4 else 'ipv6'}.addr == {address}"


def mac(text: str) -> str:
    return f"eth.addr == {bytes.fromhex(text.replace(':', '')).hex(':')}"


def any_of(terms: Iterable[str]) -> str:
    listed = list(terms)
    return listed[0] if len(listed) == 1 else f"({' || '.join(listed)})"


def _hosts(hosts: set[str], with_arp: bool) -> str:
    in_arp = [ip_address(one) for one in sorted(hosts) if with_arp and ":" not in one]
    looked_up = (f"arp.{end}.proto_ipv4 == {one}" for one in in_arp for end in ("src", "dst"))
    return any_of([*map(host, sorted(hosts)), *looked_up])

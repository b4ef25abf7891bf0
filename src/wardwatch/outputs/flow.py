"""The one flow that stands for an incident, where there is one."""

from wardwatch.incidents import Incident
from wardwatch.packets import PROTOCOL_NAMES
from wardwatch.traffic.community import community_id

_PROTOCOL_NUMBERS = {name: number for number, name in PROTOCOL_NAMES.items()}


def flow_id(incident: Incident) -> str | None:
    """Its Community ID."""
    if incident.src_port is None or incident.dst_port is None or incident.protocol not in _PROTOCOL_NUMBERS:
        return None
    ends = incident.attacker, incident.victim, incident.src_port, incident.dst_port
    return community_id(_PROTOCOL_NUMBERS[incident.protocol], *ends)

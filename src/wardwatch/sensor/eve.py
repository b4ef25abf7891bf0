"""Lines of EVE JSON: an incident in the shape of a Suricata alert, and a notice."""

import json
from datetime import datetime
from typing import Any

from wardwatch.sensor.events import Incident, Notice
from wardwatch.sensor.families import BY_NAME
from wardwatch.traffic.community import community_id
from wardwatch.traffic.packets import PROTOCOL_NAMES

_PROTOCOL_NUMBERS = {name: number for number, name in PROTOCOL_NAMES.items()}


def eve_line(incident: Incident, sensor: str) -> str:
    family = BY_NAME[incident.family]
    record = {
        "timestamp": _time(incident.first_seen),
        "event_type": "alert",
        "vlan": [incident.vlan] if incident.vlan else None,
        "src_ip": incident.attacker,
        "src_port": incident.src_port,
        "dest_ip": incident.victim,
        "dest_port": incident.dst_port,
        "proto": incident.protocol,
        "community_id": _community_id(incident),
        "ether": _ether(incident.attacker_mac),
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": family.signature_id,
            "rev": 1,
            "signature": f"WARDWATCH {family.signature}",
            "category": family.category,
            "severity": family.severity,
            "metadata": {"mitre_technique_id": family.techniques},
        },
        "wardwatch": _present(
            {
                "id": incident.id,
                "state": incident.state,
                "sensor": sensor,
                "family": incident.family,
                "score": incident.score,
                "first_seen": _time(incident.first_seen),
                "last_seen": _time(incident.last_seen),
                "attackers": incident.attackers,
                "victims": incident.victims,
                "claimed_ip": incident.claimed,
                "reason": incident.reason,
            }
        ),
    }
    return json.dumps(_present(record))


def notice_line(notice: Notice, sensor: str) -> str:
    own = {"kind": notice.kind, "sensor": sensor, "reason": notice.reason}
    record = {"timestamp": _time(notice.time), "event_type": "notice", "vlan": [notice.vlan] if notice.vlan else None}
    return json.dumps(_present(record | {"src_ip": notice.device, "ether": _ether(notice.mac), "wardwatch": own}))


def _ether(mac: str | None) -> dict[str, str] | None:
    return {"src_mac": mac} if mac else None


def _present(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None}


def _time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def _community_id(incident: Incident) -> str | None:
    if incident.src_port is None or incident.dst_port is None or incident.protocol is None:
        return None
    ends = incident.attacker, incident.victim, incident.src_port, incident.dst_port
    return community_id(_PROTOCOL_NUMBERS[incident.protocol], *ends)

"""What each family of attack is called, how grave it is, and whom its incidents are grouped by."""

from dataclasses import dataclass
from typing import Literal

from wardwatch.errors import InputError
from wardwatch.traffic import features as f

_RUN = f.SCALES - 1
ANOMALY = f.TRAILS
"""The one family that has no evidence of its own: any other's can be unlike all that is known."""


@dataclass(frozen=True)
class Family:
    name: str
    signature_id: int
    signature: str
    category: str  # one of Suricata's classifications, which SIEMs already know
    severity: int  # 1 is highest
    techniques: tuple[str, ...]  # MITRE ATT&CK
    grouped_by: Literal["attacker", "victim", "mac"]  # an anomaly goes by the family whose evidence it lies in
    size: tuple[int, ...]  # the columns whose sum says how far an attack has come


_DENIAL = "Attempted Denial of Service"
FAMILIES = {
    f.PROBES: Family(
        "scan",
        9_100_001,
        "Network scan",
        "Detection of a Network Scan",
        3,
        ("T1046", "T1018"),
        "attacker",
        (f.SILENT_SERVICES + _RUN,),
    ),
    f.LOAD: Family(
        "flood",
        9_100_002,
        "Flood",
        _DENIAL,
        1,
        ("T1498", "T1499"),
        "victim",
        (f.UNSOLICITED + 1, f.FLOWS + 1, f.ECHOES + 1, f.MQTT_PUBLISHES + 1, f.MQTT_CONNECTS + 1),
    ),
    f.HOLDING: Family(
        "slow_dos", 9_100_003, "Connections held open", _DENIAL, 1, ("T1499.002",), "victim", (f.HELD, f.HELD_FOR)
    ),
    f.CLAIMS: Family(
        "spoofing",
        9_100_004,
        "Address spoofing on the link",
        "Potentially Bad Traffic",
        1,
        ("T1557.002",),
        "mac",
        (
            f.PUSHED + _RUN,
            f.USURPED + _RUN,
            f.RECLAIMS + _RUN,
            f.ANNOUNCEMENTS + _RUN,
            f.DIVERTED + _RUN,
            f.RELAYED + _RUN,
        ),
    ),
    f.LOGINS: Family(
        "brute_force",
        9_100_005,
        "Password guessing",
        "Attempted User Privilege Gain",
        2,
        ("T1110",),
        "attacker",
        (f.GUESSES + _RUN, f.SHORT_SESSIONS + _RUN, f.CREDENTIALS + _RUN),
    ),
    f.FAULTS: Family(
        "malformed",
        9_100_006,
        "Broken MQTT, HL7 or DICOM messages",
        "Generic Protocol Command Decode",
        2,
        (),
        "attacker",
        (f.BROKEN + _RUN,),
    ),
    ANOMALY: Family("anomaly", 9_100_007, "Traffic unlike any known", "Misc activity", 3, (), "attacker", ()),
}
POLICY = Family(
    "policy",
    9_100_008,
    "Departure from the accepted baseline or a site rule",
    "Potential Corporate Privacy Violation",
    2,
    ("T1021", "T1048"),
    "attacker",
    (),
)
"""No model raises it, so it has no number."""
BY_NAME = {family.name: family for family in (*FAMILIES.values(), POLICY)}


def known_family(name: str | None) -> str | None:
    if name is not None and name not in BY_NAME:
        raise InputError(f"the family {name[:50]!r} is not one of {', '.join(BY_NAME)}")
    return name

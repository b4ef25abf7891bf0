"""Events of every kind, and an output from its table."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import TypeAdapter

from wardwatch.incidents import Evidence, Exchange, Health, Incident, Named, Notice
from wardwatch.outputs.settings import OutputSettings

START = datetime(2023, 11, 14, 22, 13, 20, 250_000, UTC)
PUMP = Named("d1", 'Pump "7"\n<é>\x1b[2J', "Acme", "ICU", "high")
INCIDENT = Incident(
    id="0123456789abcdef",
    state="open",
    family="brute_force",
    score=0.97,
    first_seen=START,
    last_seen=START + timedelta(seconds=0.5),
    opened=START + timedelta(seconds=0.75),
    attacker="128.232.110.120",
    attacker_mac="02:00:00:00:00:01",
    attackers=1,
    victim="66.35.250.204",
    victims=1,
    claimed=None,
    vlan=30,
    protocol="TCP",
    src_port=34855,
    dst_port=80,
    reason="40 logins were refused.",
    severity=1,
    attacker_device=Named("d2"),
    victim_device=PUMP,
    evidence=Evidence((Exchange("10.9.9.9", "10.8.8.8", "TCP", 1, 2, 1.0),), rows=({"private_column": 1.0},)),
)
NOTICES = [
    Notice("new_device", START, "10.0.0.7", 30, "A new device.", "02:00:00:00:00:07", (PUMP,)),
    Notice("new_device", START, None, None, "Two new devices.", None, (PUMP, Named("d2"))),
    Notice("silent", START, None, None, "Two devices fell silent.", None, (PUMP, Named("d2"))),
    Notice("anomaly", START, "fd00::7", None, "Unusual."),
    Notice("drift", START, "10.0.0.7", None, "It sends more."),
    Notice("sensor", START, None, None, "3 events were lost."),
]
HEALTH = Health(START + timedelta(hours=1), START, "eth1", "9f3a", packets=12, failing=("file x (eve)",))
EVENTS = [INCIDENT, *NOTICES, HEALTH]


def numbered(*numbers):
    return [replace(INCIDENT, id=str(number)) for number in numbers]


def numbers_of(records):
    return [int(record["wardwatch"]["id"]) for record in records]


def settings(**table):
    return TypeAdapter(OutputSettings).validate_python(table)


def opened(**table):
    return settings(**table).open("ward 3")

"""The tables. A change here needs a script in migrations/versions, and a new VERSION.

Times are microseconds since 1970, and `stored` is when a record was last written. A `body` is the whole record as JSON;
the columns beside it are there to be searched.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, MetaData, Table, Text

VERSION = "0001"
VERSION_TABLE = "wardwatch_version"

metadata = MetaData()
# Byte order is quicker than a language's, and is the same on both databases.
_Key = Text().with_variant(Text(collation="C"), "postgresql")


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


incidents = Table(
    "incidents",
    metadata,
    Column("id", _Key, primary_key=True),
    _required("first_seen", BigInteger),
    _required("last_seen", BigInteger),
    _required("opened", BigInteger),
    _required("stored", BigInteger),
    _required("sensor", _Key),
    _required("is_open", Boolean),
    _required("family", _Key),
    _required("severity", Integer),
    _required("is_suppressed", Boolean),
    _required("verdict", _Key),  # the kind of the current one, or "none"
    _required("attacker", _Key),
    _required("victim", _Key),
    Column("attacker_mac", _Key),
    Column("attacker_device", _Key),
    Column("victim_device", _Key),
    Index("incidents_by_stored", "stored"),
)
# Each index is in the order of a list and holds the facets, so any mix of those is tested without a visit to the table.
_FACETS = ("family", "severity", "is_open", "is_suppressed", "verdict", "sensor")
_PARTIES = ("attacker", "victim", "attacker_mac", "attacker_device", "victim_device")
Index("incidents_by_time", *incidents.c["first_seen", "id", *_FACETS])
for _name in _FACETS + _PARTIES:
    Index(f"incidents_by_{_name}", *incidents.c[_name, "first_seen", "id", *(f for f in _FACETS if f != _name)])

details = Table(
    "incident_details",
    metadata,
    Column("id", _Key, ForeignKey("incidents.id", ondelete="CASCADE"), primary_key=True),
    _required("body", Text),
    _required("evidence", Text),
)

notices = Table(
    "notices",
    metadata,
    Column("id", _Key, primary_key=True),  # a hash of the body
    _required("time", BigInteger),
    _required("stored", BigInteger),
    _required("sensor", _Key),
    _required("kind", _Key),
    _required("body", Text),
    Index("notices_by_time", "time", "id"),
    Index("notices_by_kind", "kind", "time", "id"),
    Index("notices_by_sensor", "sensor", "time", "id"),
    Index("notices_by_stored", "stored"),
)

sensors = Table(
    "sensors",
    metadata,
    Column("name", _Key, primary_key=True),
    _required("stored", BigInteger),
    Column("time", BigInteger),  # these two are of its latest heartbeat
    Column("body", Text),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("sensor", _Key, primary_key=True),
    Column("period", BigInteger, primary_key=True),
    _required("time", BigInteger),
    _required("stored", BigInteger),
    _required("body", Text),
    Index("heartbeats_by_stored", "stored"),
)

devices = Table(
    "devices",
    metadata,
    Column("id", _Key, primary_key=True),
    _required("last_seen", BigInteger),
    _required("stored", BigInteger),
    Column("mac", _Key),
    _required("addresses", Text),  # each between spaces
    Column("listed_by", _Key),  # the sensor whose asset list has it
    _required("body", Text),
    _required("links", Text),
    Index("devices_by_last_seen", "last_seen", "id"),
    Index("devices_by_stored", "stored"),
)

sightings = Table(
    "sightings",
    metadata,
    Column("device", _Key, ForeignKey("devices.id", ondelete="CASCADE"), primary_key=True),
    Column("sensor", _Key, primary_key=True),
)

# Rows are only ever added. One of the kind "revert" takes back the verdict that it names.
verdicts = Table(
    "verdicts",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("kind", _Key),
    _required("time", BigInteger),
    _required("author", Text),
    _required("note", Text),
    Column("family", _Key),
    Column("incident", _Key),
    Column("device", _Key),  # these three are of a missed attack
    Column("since", BigInteger),
    Column("until", BigInteger),
    Column("reverts", Integer, ForeignKey("verdicts.id")),
    Index("verdicts_by_incident", "incident"),
    Index("verdicts_by_device", "device"),
    Index("verdicts_by_reverts", "reverts", unique=True),
)

suppressions = Table(
    "suppressions",
    metadata,
    Column("id", _Key, primary_key=True),
    _required("stored", BigInteger),
    _required("body", Text),
    Column("ended", BigInteger),
    Column("ended_by", Text),
)

states = Table("states", metadata, Column("key", _Key, primary_key=True), _required("body", Text))

counters = Table("counters", metadata, Column("name", _Key, primary_key=True), _required("value", BigInteger))

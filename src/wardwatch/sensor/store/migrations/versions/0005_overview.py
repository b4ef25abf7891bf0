"""Counts and searches that stay quick in a large store."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text

from wardwatch.sensor.store.migrations.reindex import reindex

revision = "0005"
down_revision = "0004"

Key = Text().with_variant(Text(collation="C"), "postgresql")
FACETS = ["family", "severity", "is_open", "is_suppressed", "verdict", "sensor"]


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def keys(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, primary_key=True) for name, kind in kinds.items()]


def device(name: str) -> Column[Any]:
    return Column(name, Key, ForeignKey("devices.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    for name, kind in (("attacker_key", Key), ("victim_key", Key), ("port", Integer)):
        op.add_column("incidents", Column(name, kind))
        op.create_index(f"incidents_by_{name}", "incidents", [name, "first_seen", "id", *FACETS])
    op.drop_index("incidents_by_attacker")
    op.drop_index("incidents_by_victim")
    op.drop_column("devices", "mac")
    op.drop_column("devices", "addresses")
    op.create_table("party_names", *keys(id=Key, words=Key))
    op.create_table(
        "tallies",
        *keys(span=Integer, start=BigInteger, family=Key, severity=Integer),
        required("value", Integer),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "totals",
        *keys(severity=Integer, is_open=Boolean, is_suppressed=Boolean, verdict=Key),
        required("value", BigInteger),
    )
    op.create_table(
        "directory",
        device("id"),
        *(required(name, BigInteger) for name in ("first_seen", "last_seen")),
        *(required(name, Key) for name in ("name", "sort_name", "applications", "words")),
        *(Column(name, Key) for name in ("address", "address_key", "mac", "vendor", "ward")),
        Column("vlan", Integer),
        required("criticality", Integer),
        required("is_listed", Boolean),
    )
    op.create_table("device_addresses", device("device"), *keys(key=Key))
    op.create_index("device_addresses_by_key", "device_addresses", ["key", "device"])
    op.create_table(
        "links",
        device("client"),
        *keys(server=Key, protocol=Key, port=Integer),
        required("first_seen", BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_index("links_by_server", "links", ["server", "first_seen"])
    op.create_index("links_by_first_seen", "links", ["first_seen"])
    op.create_table(
        "marks",
        *keys(device=Key, kind=Key, server=Key, port=Integer),
        required("since", BigInteger),
    )
    reindex(op.get_bind())

"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "counters",
        sa.Column("name", KEY, nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "devices",
        sa.Column("id", KEY, nullable=False),
        sa.Column("last_seen", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("mac", KEY),
        sa.Column("addresses", sa.Text(), nullable=False),
        sa.Column("listed_by", KEY),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("links", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("devices_by_last_seen", "devices", ["last_seen", "id"])
    op.create_index("devices_by_stored", "devices", ["stored"])
    op.create_table(
        "heartbeats",
        sa.Column("sensor", KEY, nullable=False),
        sa.Column("period", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("sensor", "period"),
    )
    op.create_index("heartbeats_by_stored", "heartbeats", ["stored"])
    op.create_table(
        "incidents",
        sa.Column("id", KEY, nullable=False),
        sa.Column("first_seen", sa.BigInteger(), nullable=False),
        sa.Column("last_seen", sa.BigInteger(), nullable=False),
        sa.Column("opened", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("sensor", KEY, nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("family", KEY, nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("is_suppressed", sa.Boolean(), nullable=False),
        sa.Column("verdict", KEY, nullable=False),
        sa.Column("attacker", KEY, nullable=False),
        sa.Column("victim", KEY, nullable=False),
        sa.Column("attacker_mac", KEY),
        sa.Column("attacker_device", KEY),
        sa.Column("victim_device", KEY),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "incidents_by_attacker",
        "incidents",
        ["attacker", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_attacker_device",
        "incidents",
        ["attacker_device", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_attacker_mac",
        "incidents",
        ["attacker_mac", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_family",
        "incidents",
        ["family", "first_seen", "id", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_is_open",
        "incidents",
        ["is_open", "first_seen", "id", "family", "severity", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_is_suppressed",
        "incidents",
        ["is_suppressed", "first_seen", "id", "family", "severity", "is_open", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_sensor",
        "incidents",
        ["sensor", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict"],
    )
    op.create_index(
        "incidents_by_severity",
        "incidents",
        ["severity", "first_seen", "id", "family", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index("incidents_by_stored", "incidents", ["stored"])
    op.create_index(
        "incidents_by_time",
        "incidents",
        ["first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_verdict",
        "incidents",
        ["verdict", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "sensor"],
    )
    op.create_index(
        "incidents_by_victim",
        "incidents",
        ["victim", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_victim_device",
        "incidents",
        ["victim_device", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_table(
        "notices",
        sa.Column("id", KEY, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("sensor", KEY, nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("notices_by_kind", "notices", ["kind", "time", "id"])
    op.create_index("notices_by_sensor", "notices", ["sensor", "time", "id"])
    op.create_index("notices_by_stored", "notices", ["stored"])
    op.create_index("notices_by_time", "notices", ["time", "id"])
    op.create_table(
        "sensors",
        sa.Column("name", KEY, nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "states",
        sa.Column("key", KEY, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "suppressions",
        sa.Column("id", KEY, nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("ended", sa.BigInteger()),
        sa.Column("ended_by", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "verdicts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("family", KEY),
        sa.Column("incident", KEY),
        sa.Column("device", KEY),
        sa.Column("since", sa.BigInteger()),
        sa.Column("until", sa.BigInteger()),
        sa.Column("reverts", sa.Integer()),
        sa.ForeignKeyConstraint(
            ["reverts"],
            ["verdicts.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("verdicts_by_device", "verdicts", ["device"])
    op.create_index("verdicts_by_incident", "verdicts", ["incident"])
    op.create_index("verdicts_by_reverts", "verdicts", ["reverts"], unique=True)
    op.create_table(
        "incident_details",
        sa.Column("id", KEY, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["incidents.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sightings",
        sa.Column("device", KEY, nullable=False),
        sa.Column("sensor", KEY, nullable=False),
        sa.ForeignKeyConstraint(["device"], ["devices.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("device", "sensor"),
    )

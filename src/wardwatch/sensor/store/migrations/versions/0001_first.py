"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("name", KEY, nullable=False),
        sa.Column("role", KEY, nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("password", sa.Text()),
        sa.PrimaryKeyConstraint("name"),
    )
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
        sa.Column("listed_by", KEY),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("links", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("devices_by_last_seen", "devices", ["last_seen", "id"])
    op.create_index("devices_by_stored", "devices", ["stored"])
    op.create_table(
        "glimpses",
        sa.Column("device", KEY, nullable=False),
        sa.Column("view", KEY, nullable=False),
        sa.Column("is_own", sa.Boolean(), nullable=False),
        sa.Column("stretch", sa.BigInteger(), nullable=False),
        sa.Column("schema", KEY, nullable=False),
        sa.Column("peer", KEY),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("strength", sa.Float(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("device", "view", "is_own", "stretch", "schema"),
    )
    op.create_index("glimpses_by_device", "glimpses", ["device", "time"])
    op.create_index("glimpses_by_peer", "glimpses", ["peer", "time"])
    op.create_index("glimpses_by_stored", "glimpses", ["stored"])
    op.create_index("glimpses_by_time", "glimpses", ["time"])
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
        sa.Column("attacker_key", KEY),
        sa.Column("victim_key", KEY),
        sa.Column("port", sa.Integer()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "incidents_by_attacker_device",
        "incidents",
        ["attacker_device", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_attacker_key",
        "incidents",
        ["attacker_key", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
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
        "incidents_by_port",
        "incidents",
        ["port", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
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
        "incidents_by_victim_device",
        "incidents",
        ["victim_device", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_index(
        "incidents_by_victim_key",
        "incidents",
        ["victim_key", "first_seen", "id", "family", "severity", "is_open", "is_suppressed", "verdict", "sensor"],
    )
    op.create_table(
        "marks",
        sa.Column("device", KEY, nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("server", KEY, nullable=False),
        sa.Column("port", sa.Integer(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("device", "kind", "server", "port"),
    )
    op.create_table(
        "model_bases",
        sa.Column("name", KEY, nullable=False),
        sa.Column("row_schema", KEY, nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("base", KEY, nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("status", KEY, nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("replaced", sa.Integer()),
        sa.Column("report", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("models_by_status", "models", ["status", "base"])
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
        "party_names",
        sa.Column("id", KEY, nullable=False),
        sa.Column("words", KEY, nullable=False),
        sa.PrimaryKeyConstraint("id", "words"),
    )
    op.create_table(
        "sensors",
        sa.Column("name", KEY, nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.BigInteger()),
        sa.Column("body", sa.Text()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "shadow_incidents",
        sa.Column("model", sa.Integer(), nullable=False),
        sa.Column("by_candidate", sa.Boolean(), nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("is_shared", sa.Boolean(), nullable=False),
        sa.Column("first_seen", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("model", "by_candidate", "id"),
    )
    op.create_index(
        "shadow_incidents_by_outcome", "shadow_incidents", ["model", "by_candidate", "is_shared", "first_seen", "id"]
    )
    op.create_index("shadow_incidents_by_stored", "shadow_incidents", ["stored"])
    op.create_index("shadow_incidents_by_time", "shadow_incidents", ["model", "by_candidate", "first_seen", "id"])
    op.create_table(
        "shadow_runs",
        sa.Column("model", sa.Integer(), nullable=False),
        sa.Column("sensor", KEY, nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("failure", sa.Text()),
        sa.PrimaryKeyConstraint("model", "sensor"),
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
        "tallies",
        sa.Column("span", sa.Integer(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("family", KEY, nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("value", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("span", "start", "family", "severity"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "totals",
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("is_open", sa.Boolean(), nullable=False),
        sa.Column("is_suppressed", sa.Boolean(), nullable=False),
        sa.Column("verdict", KEY, nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("severity", "is_open", "is_suppressed", "verdict"),
    )
    op.create_table(
        "verdict_parties",
        sa.Column("device", KEY, nullable=False),
        sa.Column("verdict", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("device", "verdict"),
        sqlite_with_rowid=False,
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
        "credentials",
        sa.Column("digest", KEY, nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("expires", sa.BigInteger(), nullable=False),
        sa.Column("account", KEY),
        sa.Column("role", KEY),
        sa.Column("id", KEY),
        sa.Column("label", sa.Text()),
        sa.ForeignKeyConstraint(["account"], ["accounts.name"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("credentials_by_account", "credentials", ["account"])
    op.create_table(
        "device_addresses",
        sa.Column("device", KEY, nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.ForeignKeyConstraint(["device"], ["devices.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("device", "key"),
    )
    op.create_index("device_addresses_by_key", "device_addresses", ["key", "device"])
    op.create_table(
        "directory",
        sa.Column("id", KEY, nullable=False),
        sa.Column("first_seen", sa.BigInteger(), nullable=False),
        sa.Column("last_seen", sa.BigInteger(), nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("sort_name", KEY, nullable=False),
        sa.Column("applications", KEY, nullable=False),
        sa.Column("words", KEY, nullable=False),
        sa.Column("address", KEY),
        sa.Column("address_key", KEY),
        sa.Column("mac", KEY),
        sa.Column("vendor", KEY),
        sa.Column("ward", KEY),
        sa.Column("vlan", sa.Integer()),
        sa.Column("criticality", sa.Integer(), nullable=False),
        sa.Column("is_listed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["devices.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "incident_details",
        sa.Column("id", KEY, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["id"], ["incidents.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "links",
        sa.Column("client", KEY, nullable=False),
        sa.Column("server", KEY, nullable=False),
        sa.Column("protocol", KEY, nullable=False),
        sa.Column("port", sa.Integer(), nullable=False),
        sa.Column("first_seen", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["client"], ["devices.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("client", "server", "protocol", "port"),
        sqlite_with_rowid=False,
    )
    op.create_index("links_by_first_seen", "links", ["first_seen"])
    op.create_index("links_by_server", "links", ["server", "first_seen"])
    op.create_table(
        "model_history",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Integer(), nullable=False),
        sa.Column("action", KEY, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model"],
            ["models.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sightings",
        sa.Column("device", KEY, nullable=False),
        sa.Column("sensor", KEY, nullable=False),
        sa.ForeignKeyConstraint(["device"], ["devices.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("device", "sensor"),
    )

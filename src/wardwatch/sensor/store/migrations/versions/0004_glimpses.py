"""Rows that raised no incident, and the incidents of a model in shadow."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "glimpses",
        sa.Column("device", KEY, primary_key=True),
        sa.Column("view", KEY, primary_key=True),
        sa.Column("is_own", sa.Boolean(), primary_key=True),
        sa.Column("stretch", sa.BigInteger(), primary_key=True),
        sa.Column("schema", KEY, primary_key=True),
        sa.Column("peer", KEY),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("strength", sa.Float(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("glimpses_by_device", "glimpses", ["device", "time"])
    op.create_index("glimpses_by_peer", "glimpses", ["peer", "time"])
    op.create_index("glimpses_by_time", "glimpses", ["time"])
    op.create_index("glimpses_by_stored", "glimpses", ["stored"])
    op.create_table(
        "shadow_runs",
        sa.Column("model", sa.Integer(), primary_key=True),
        sa.Column("sensor", KEY, primary_key=True),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("failure", sa.Text()),
    )
    op.create_table(
        "shadow_incidents",
        sa.Column("model", sa.Integer(), primary_key=True),
        sa.Column("by_candidate", sa.Boolean(), primary_key=True),
        sa.Column("id", KEY, primary_key=True),
        sa.Column("is_shared", sa.Boolean(), nullable=False),
        sa.Column("first_seen", sa.BigInteger(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("evidence", sa.Text(), nullable=False),
    )
    for name, facets in (("outcome", ["is_shared"]), ("time", [])):
        columns = ["model", "by_candidate", *facets, "first_seen", "id"]
        op.create_index(f"shadow_incidents_by_{name}", "shadow_incidents", columns)
    op.create_index("shadow_incidents_by_stored", "shadow_incidents", ["stored"])

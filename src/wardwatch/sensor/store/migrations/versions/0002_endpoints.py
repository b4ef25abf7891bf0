"""An incident is found from each of its endpoints."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "endpoints",
        sa.Column("incident", KEY, sa.ForeignKey("incidents.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("address_key", KEY, primary_key=True),
        sa.Column("device", KEY),
        sa.Column("mac", KEY),
        sqlite_with_rowid=False,
    )
    for name, column in (("address", "address_key"), ("device", "device"), ("mac", "mac")):
        op.create_index(f"endpoints_by_{name}", "endpoints", [column, "incident"])

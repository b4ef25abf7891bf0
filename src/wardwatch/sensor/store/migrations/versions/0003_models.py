"""Models that were learned from verdicts, and their history."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "model_bases",
        sa.Column("name", KEY, primary_key=True),
        sa.Column("row_schema", KEY, nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary()),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("base", KEY, nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("status", KEY, nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("replaced", sa.Integer()),
        sa.Column("report", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_index("models_by_status", "models", ["status", "base"])
    op.create_table(
        "model_history",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("model", sa.Integer(), sa.ForeignKey("models.id"), nullable=False),
        sa.Column("action", KEY, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
    )

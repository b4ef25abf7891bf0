"""Counts and searches that stay quick in a large store."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass

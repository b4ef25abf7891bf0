"""Models that were learned from verdicts, and their history."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass

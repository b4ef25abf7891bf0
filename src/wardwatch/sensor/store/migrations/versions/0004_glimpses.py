"""Rows that raised no incident, and the incidents of a model in shadow."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass

"""The devices that each verdict is about."""

from alembic import op
from sqlalchemy import Column, Integer, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "verdict_parties",
        Column("device", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
        Column("verdict", Integer, primary_key=True),
        sqlite_with_rowid=False,
    )
    judged = "FROM verdicts v JOIN incidents i ON i.id = v.incident"
    op.execute(
        "INSERT INTO verdict_parties SELECT device, id FROM ("
        f"SELECT device, id FROM verdicts UNION SELECT attacker_device, v.id {judged} "
        f"UNION SELECT victim_device, v.id {judged}) AS parties WHERE device IS NOT NULL"
    )

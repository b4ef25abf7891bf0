"""The labels that IoT-23 and the CTU sets give each flow, as attacks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from wardwatch.traffic.labels import Attack

BENIGN, UNSURE = "benign", "unsure"
_PAUSE_SECONDS = 600


class LogLabel(NamedTuple):
    """How a family is known in a flow's label."""

    family: str
    pattern: str  # for what follows "malicious"
    by_victim: bool  # whether an attack is all that one host receives, and not all that one sends


def family_of(known: Sequence[LogLabel]) -> pl.Expr:
    """A flow's family, which is the first that fits its label, or else `BENIGN` or `UNSURE`."""
    patterns = {BENIGN: "^(benign|normal)"} | {each.family: f"^malicious.*(?:{each.pattern})" for each in known}
    fits = (pl.when(pl.col("label").str.contains(f"(?i){text}")).then(pl.lit(name)) for name, text in patterns.items())
    return pl.coalesce(*fits, pl.lit(UNSURE))


def labelled_attacks(
    parts: Iterable[pl.DataFrame], known: Sequence[LogLabel]
) -> tuple[list[Attack], Counter[str]] | None:
    """The attacks, and how many flows have each label that fits no family. None if no flow has a label.

    An attack is one attacker's or one victim's flows of one family, up to a long pause.
    """
    spans, unsure, has_labels = [], Counter[str](), False
    by_victim = [each.family for each in known if each.by_victim]
    for part in parts:
        has_labels |= part["label"].is_not_null().any()
        flows = part.with_columns(family=family_of(known), end=pl.col("start") + pl.col("duration"))
        others = flows.filter(family=UNSURE)["label"].fill_null("none")
        unsure.update(dict(others.value_counts().iter_rows()))
        party = pl.when(pl.col("family").is_in(by_victim)).then("dst").otherwise("src").alias("party")
        groups = flows.filter(~pl.col("family").is_in([BENIGN, UNSURE])).group_by(
            "family", party, slot=pl.col("start") // _PAUSE_SECONDS
        )
        spans.append(groups.agg(pl.col("start").min(), pl.col("end").max()))
    if not has_labels:
        return None
    is_first = (pl.col("start") - pl.col("end").cum_max().shift() > _PAUSE_SECONDS).fill_null(True)
    runs = pl.concat(spans).sort("start").with_columns(run=is_first.cum_sum().over("family", "party"))
    joined = runs.group_by("family", "party", "run").agg(pl.col("start").min(), pl.col("end").max())
    return [
        Attack(family, (party,) * (family not in by_victim), (party,) * (family in by_victim), start, end)
        for family, party, _, start, end in joined.sort("start", "family", "party").iter_rows()
    ], unsure

"""The labels that IoT-23 and the CTU sets give each flow, as attacks."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

from wardwatch.traffic.labels import Attack

BENIGN, UNSURE = "benign", "unsure"
_PAUSE_SECONDS = 600
_PATTERNS = {
    BENIGN: "^(benign|normal)",
    "scan": "^malicious.*scan",
    "slow_dos": "^malicious.*slow(loris|.?dos|.?read)",
    "flood": "^malicious.*(flood|[^a-z]d?dos([^a-z]|$))",
    "brute_force": "^malicious.*brute",
}
FAMILY = pl.coalesce(
    *(pl.when(pl.col("label").str.contains(f"(?i){text}")).then(pl.lit(name)) for name, text in _PATTERNS.items()),
    pl.lit(UNSURE),
)


def labelled_attacks(parts: Iterable[pl.DataFrame]) -> tuple[list[Attack], Counter[str]] | None:
    """The attacks, and how many flows have each label that fits no family. None if no flow has a label.

    An attack is one victim's flood, or else one attacker's flows of one family, up to a long pause.
    """
    spans, unsure, has_labels = [], Counter[str](), False
    for part in parts:
        has_labels |= part["label"].is_not_null().any()
        flows = part.with_columns(family=FAMILY, end=pl.col("start") + pl.col("duration"))
        others = flows.filter(family=UNSURE)["label"].fill_null("none")
        unsure.update(dict(others.value_counts().iter_rows()))
        party = pl.when(pl.col("family") == "flood").then("dst").otherwise("src").alias("party")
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
        Attack(family, (party,) * (family != "flood"), (party,) * (family == "flood"), start, end)
        for family, party, _, start, end in joined.sort("start", "family", "party").iter_rows()
    ], unsure

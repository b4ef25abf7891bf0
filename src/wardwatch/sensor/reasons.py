"""An alert's reason in plain words: what stage 1 saw, and what stage 2 made of it."""

import numpy as np

from wardwatch.detections import MODELLED
from wardwatch.model.agent import THRESHOLD
from wardwatch.model.kernel import Kernel
from wardwatch.model.novelty import unsquashed
from wardwatch.model.rules import weightiest
from wardwatch.model.tree import Tree
from wardwatch.sensor.decisions import Alert
from wardwatch.traffic.features import COLUMNS


def reason(alert: Alert) -> str:
    if alert.scorer is None:
        _, _, column, usual = alert.deviation
        known = f"What is known of benign traffic and of this device goes up to about {_amount(column, usual)}."
        return f"{_observation(column, float(alert.values[column]))}. {known}"
    name, remarks = _evidence(alert)
    if kinds := MODELLED[alert.family].modelled.kinds.get(int(alert.candidate["role"])):
        remarks = {max(kinds, key=alert.values.item): ""} | remarks
    sentences = [f"{_observation(column, alert.values.item(column))}{remark}." for column, remark in remarks.items()]
    if alert.decision is None:
        return " ".join(
            [*sentences, f"The {name} scores this {alert.score:.2f}, over the threshold of {THRESHOLD:.2f}."]
        )
    score = alert.scorer.probabilities(alert.values[None], np.zeros(1, np.int32))[0, 1]
    mean, peak, rows = (alert.decision[name] for name in ("mean", "peak", "rows"))
    history = f"the device's last {rows} scores (mean {mean:.2f}, peak {peak:.2f})" if rows > 1 else "that alone"
    return " ".join([*sentences, f"The {name} scores this {score:.2f}, and the agent alerts on {history}."])


def leading_column(alert: Alert) -> tuple[int, float | None]:
    """The one that lies furthest over its benign level, and that level if the model knows it."""
    if alert.scorer is None:
        return alert.deviation.column, alert.deviation.usual
    envelope, levels = alert.envelope, dict[int, float | None]()
    for at in [*_evidence(alert)[1]] or MODELLED[alert.family].modelled.size:
        levels[at] = float(unsquashed(envelope.high[at])) if envelope and np.isfinite(envelope.scale[at]) else None
    return max(levels.items(), key=lambda pair: alert.values.item(pair[0]) / (1 + (pair[1] or 0)))


def _evidence(alert: Alert) -> tuple[str, dict[int, str]]:
    """What to call stage 1, and the columns that moved it, each with what it is compared with."""
    scorer = alert.scorer
    if isinstance(scorer, Tree):
        # Every column is evidence, so being under a limit is no reason.
        limits = {column: limit for column, operator, limit, _ in scorer.path(alert.values) if operator == ">"}
        return "tree", {at: f" (more than {_amount(at, limit)})" if limit else "" for at, limit in limits.items()}
    if isinstance(scorer, Kernel):
        columns = weightiest(scorer, alert.values, 1)
        return "kernel model", {at: f" (usually about {_amount(at, scorer.typical(at))})" for at in columns}
    return "model", {}


def _observation(column: int, value: float) -> str:
    wording = COLUMNS[column].wording
    return f"{wording[0].upper()}{wording[1:]}: {_amount(column, value)}"


def _amount(column: int, value: float) -> str:
    return f"{value:,.0f} {COLUMNS[column].unit}".rstrip()

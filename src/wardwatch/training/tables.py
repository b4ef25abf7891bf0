"""Training a detector on a labelled table."""

import logging
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.dqn import Progress
from wardwatch.learn.hybrid.fitting import Fitted, Plan, fit_second_stage
from wardwatch.learn.hybrid.trees import fit_tree, lasting_columns
from wardwatch.model.detector import JSON, Feature, Model
from wardwatch.model.hybrid import leaf_positions
from wardwatch.model.tree import Tree
from wardwatch.tables.table import LabelledTable
from wardwatch.training.audit import screened
from wardwatch.training.prediction import ENVELOPE, SCHEMA, TREE, filled
from wardwatch.training.preparation import Preparation, Rows, prepare

log = logging.getLogger(__name__)

_HARMFUL = "worse on later rows"


class FirstStage(NamedTuple):
    tree: Tree  # reads only the chosen columns, and knows every class of the table
    columns: list[int]
    fill: list[float] | None

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        """(rows, classes) for rows that have all the table's columns."""
        return self.tree.probabilities(filled(rows[:, self.columns], self.fill))


class Trained(NamedTuple):
    model: Model
    progress: Progress | None  # of the agent's training, where the model has an agent


def train_on_table(
    table: LabelledTable, kind: str = "hybrid", steps: Preparation | None = None, plan: Plan | None = None
) -> Model:
    """The model of `fit_on_table` alone."""
    return fit_on_table(table, kind, steps, plan).model


def fit_on_table(
    table: LabelledTable, kind: str = "hybrid", steps: Preparation | None = None, plan: Plan | None = None
) -> Trained:
    """Fit on all rows of a table. Only the kind "hybrid" has a use for `plan`."""
    table, steps, plan = screened(table)[0], steps or Preparation(), plan or Plan()
    if kind == "hybrid" and table.ordered and plan.selects:
        table = _lasting(table)
    stage = fit_first_stage(table, np.arange(len(table.rows)), steps)
    features = tuple(features_of(table)[column] for column in stage.columns)
    if steps.select is not None:
        log.info("selected %s", ", ".join(feature.name for feature in features))
    settings: dict[str, JSON] = {
        "label": table.label,
        "benign": table.classes[0],
        "layout": table.profile.layout if table.profile else None,
        "ordered": table.ordered,
        "time": table.time,
        "device": table.device,
        "fill": None if stage.fill is None else list["JSON"](stage.fill),
    }
    trained_on: dict[str, JSON] = {
        "tables": [file.name for file in table.files],
        "data set": table.profile.name if table.profile else "not a known one",
        "rows": len(table.rows),
        "classes": list(table.classes),
        "order": table.order,
        "left out": list(table.left_out) or "nothing",
        "preparation": asdict(steps),
    }
    if kind != "hybrid":
        return Trained(Model(kind, SCHEMA, features, {TREE: stage.tree}, trained_on, settings), None)
    fitted = _second_stage(table, stage, steps, plan)
    log.info("stage 2: %s", fitted.summary())
    agent, settings["threshold"], envelope = fitted.stage
    trained_on |= {"rewards": asdict(plan.settings.rewards), "stage 2": fitted.summary()}
    novelties = {ENVELOPE: envelope} if envelope else {}
    model = Model(kind, SCHEMA, features, {TREE: stage.tree}, trained_on, settings, novelties, agent)
    return Trained(model, fitted.progress)


def fit_first_stage(table: LabelledTable, picks: NDArray[np.intp], steps: Preparation) -> FirstStage:
    """Prepare the rows numbered in `picks` and fit a tree on them. No other row is read."""
    features = features_of(table)
    prepared = prepare(table.rows[picks], table.labels[picks], features, table.ordered, steps)
    chosen = [features[column] for column in prepared.columns]
    tree = fit_tree(prepared.rows, prepared.labels, chosen, table.classes, prepared.weights)
    return FirstStage(tree, prepared.columns, prepared.fill)


def _second_stage(table: LabelledTable, stage: FirstStage, steps: Preparation, plan: Plan) -> Fitted:
    """Each fold prepares its own rows, but all have the final tree's columns."""
    table, steps = table.with_columns(stage.columns), replace(steps, select=None)

    def fit_and_score(fitting: NDArray[np.intp], scored: NDArray[np.intp]) -> NDArray[np.float64]:
        return fit_first_stage(table, fitting, steps).probabilities(table.rows[scored])

    leaves = leaf_positions(stage.tree, filled(table.rows, stage.fill)) if plan.settings.paper_state else None
    slots = table.devices if table.ordered else None
    return fit_second_stage(fit_and_score, table.rows, table.labels, features_of(table), slots, plan, leaves)


def _lasting(table: LabelledTable) -> LabelledTable:
    kept = lasting_columns(table.rows, table.labels, features_of(table), table.classes)
    harmful = [column.name for at, column in enumerate(table.columns) if at not in kept]
    if harmful:
        log.info("left out %s (%s; --all-columns keeps them)", ", ".join(harmful), _HARMFUL)
    return replace(table.with_columns(kept), left_out=table.left_out | dict.fromkeys(harmful, _HARMFUL))


def features_of(table: LabelledTable) -> tuple[Feature, ...]:
    return tuple(Feature(name, categories=categories) for name, categories in table.columns)


def summary(table: LabelledTable) -> list[str]:
    """What was read and what was left out, for the user to check."""
    source = f"the column {table.label}" if table.label else "the files' names"
    counts = ", ".join(
        f"{name} {count:,}" for name, count in zip(table.classes, np.bincount(table.labels), strict=True)
    )
    by_reason: dict[str, list[str]] = {}
    for name, reason in table.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return [
        f"{table.profile.name if table.profile else 'a table'}: {len(table.rows):,} rows, {len(table.columns)} inputs",
        f"classes from {source}, the benign one first: {counts}",
        *(f"left out {', '.join(names)} ({reason})" for reason, names in by_reason.items()),
        *(["--keep COL brings a column back"] if by_reason else []),
        f"order: {table.order}" if table.ordered else f"history is off: {table.order}",
    ]

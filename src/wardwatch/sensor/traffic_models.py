"""Fitting a traffic model to today's rows, and laying what verdicts taught over a base."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wardwatch.errors import InputError
from wardwatch.model.detector import Feature, Model
from wardwatch.model.novelty import Novelty
from wardwatch.sensor.stored_rows import POSITIONS
from wardwatch.traffic.features import COLUMNS, SCHEMA
from wardwatch.traffic.logs import LOG_SCHEMA

FEATURES = tuple(Feature(column.name, column.unit, column.wording) for column in COLUMNS)
SITE = "/site"
"""Ends the name of a view's second scorer, which was learned from a site's verdicts. The higher score counts."""
VERDICTS, CONFIRMED, FALSE_ALARMS = "verdicts", "confirmed attacks", "false alarms"
"""What a learned model records of its verdicts: their ids in `settings`, and two counts in `trained_on`."""


def widened(model: Model) -> Model:
    """The same model, reading its columns from where today's rows hold them."""
    if model.schema == "table":
        raise InputError("the model was trained on a table, not on captures; use it with `wardwatch predict`")
    if model.schema not in (SCHEMA, LOG_SCHEMA):
        raise InputError(f"the model reads rows of schema {model.schema!r}, and captures give {SCHEMA!r}")
    for feature in _read_by(model):
        if feature.name not in POSITIONS or feature.categories:
            raise InputError(f"the model reads the column {feature.name[:50]!r}, which this wardwatch does not measure")
    return _with_features(model, FEATURES)


def trimmed(model: Model) -> Model:
    """The same model, listing only the columns that it reads. A file must list at least one."""
    return _with_features(model, _read_by(model) or model.features[:1])


def taught_over(base: Model, learned: Model) -> Model:
    """The base, with a learned model's allowances and site trees.

    The rest of `learned` is the base as it was when the verdicts were learned, which an upgrade may have replaced.
    """
    base, learned = widened(base), widened(learned)
    if learned.schema != base.schema:
        raise InputError(f"the model was learned on rows of schema {learned.schema!r}, not {base.schema!r}")
    model = replace(
        base,
        scorers=base.scorers | {name: scorer for name, scorer in learned.scorers.items() if name.endswith(SITE)},
        allowances=(*(one for one in base.allowances if one not in learned.allowances), *learned.allowances),
        sign_allowances=tuple(dict.fromkeys(base.sign_allowances + learned.sign_allowances)),
        trained_on=base.trained_on
        | {key: n for key, n in learned.trained_on.items() if key in (CONFIRMED, FALSE_ALARMS)},
        settings=base.settings | {VERDICTS: learned.settings.get(VERDICTS, [])},
    )
    return trimmed(model)


def _read_by(model: Model) -> list[Feature]:
    read = {at for scorer in model.scorers.values() for at in scorer.used_columns}
    read.update(at for novelty in model.novelties.values() for at in _watched(novelty))
    limited = {name for allowance in model.allowances for name in allowance.limits}
    return [feature for at, feature in enumerate(model.features) if at in read or feature.name in limited]


def _with_features(model: Model, features: Sequence[Feature]) -> Model:
    """`features` has every one that the model reads, so where the others go does not matter."""
    places = {feature.name: at for at, feature in enumerate(features)}
    positions = [places.get(feature.name, 0) for feature in model.features]
    novelties = {}
    for name, novelty in model.novelties.items():
        watched = _watched(novelty)
        narrow = Novelty(novelty.low[watched], novelty.high[watched], novelty.scale[watched])
        novelties[name] = narrow.with_columns([positions[at] for at in watched], len(features))
    scorers = {name: scorer.with_columns(positions) for name, scorer in model.scorers.items()}
    return replace(model, features=tuple(features), scorers=scorers, novelties=novelties)


def _watched(novelty: Novelty) -> list[int]:
    return list(map(int, np.flatnonzero(np.isfinite(novelty.scale))))

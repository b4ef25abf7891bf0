"""`evaluate`, as Python calls it."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wardwatch.errors import InputError
from wardwatch.evaluation.checkpoints import Checkpoints
from wardwatch.evaluation.competitors import Competitor, competitors_of
from wardwatch.evaluation.contest import OnProgress, run_contest
from wardwatch.evaluation.exchange import write_folds
from wardwatch.evaluation.results import Evaluation
from wardwatch.evaluation.splits import Split, split_table
from wardwatch.evaluation.transfer import across_sets, without_class
from wardwatch.evaluation.trials import Search
from wardwatch.tables.inputs import Reading
from wardwatch.tables.labelled import read_labelled
from wardwatch.tables.sheet import listed, match
from wardwatch.tables.table import LabelledTable

FilePath = str | os.PathLike[str]

DEFAULTS = ("hybrid", "c45", "c45+threshold", "c45+history", "logistic", "forest", "xgboost")
"""The one with a history is left out where rows have no order."""


class Bench:
    """A table and its folds, made once, on which detectors can be run.

    `data` and `test` are each a file or folder, a list of those, or a pandas or Polars frame. `reading` is `label`,
    `benign`, `classes`, `time`, `device`, `keep` and `drop`, as for `wardwatch train`. See docs/evaluate.md.
    """

    def __init__(
        self,
        data: Any,
        *,
        split: str = "auto",
        folds: int | None = None,
        seeds: Sequence[int] = (0,),
        test: Any = None,
        **reading: Any,
    ) -> None:
        if not seeds or len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**32 for seed in seeds):
            raise InputError("the seeds must be different whole numbers, from 0 to 2^32 - 1")
        if test is not None and (split != "auto" or folds):
            raise InputError("a test set of its own is the split, so no other split or number of folds can be chosen")
        for name in ("keep", "drop"):
            reading[name] = [given] if isinstance(given := reading.get(name) or (), str) else list(given)
        self._reading = Reading(**reading)
        table = self._read(data, "data.csv")
        self.title = _title(table)
        if test is None:
            self.split = split_table(table, split, list(seeds), folds)
        else:
            other = self._read(test, "test.csv")
            self.title, self.split = f"{self.title} to {_title(other)}", across_sets(table, other, list(seeds))

    def export_folds(self, path: FilePath) -> None:
        write_folds(self.split, Path(path))

    def run(
        self,
        detectors: Any = None,
        *,
        predictions: Mapping[str, FilePath] | None = None,
        leave_out: str | None = None,
        search: int = 0,
        inner: int = 1,
        measure: str = "f1",
        checkpoints: Checkpoints | None = None,
        on_progress: OnProgress = lambda done, total: None,
    ) -> Evaluation:
        """Fit and score `detectors`, and score the files of `predictions`. The first is compared with the rest."""
        if search < 0 or inner < 1:
            raise InputError("a search cannot have a negative budget, and needs at least one validation fold")
        title, split = self.title, self.split
        if leave_out is not None:
            title, split = f"{title} without {leave_out}", self._without(leave_out)
        files = {name: Path(path) for name, path in (predictions or {}).items()}
        competitors = self.defaults() if detectors is None else competitors_of(detectors)
        if not competitors and not files:
            raise InputError("there is no detector to evaluate")
        settings = {"reading": asdict(self._reading), "split": split.name, "left out": leave_out}
        steps = Search(search, inner, measure)
        return run_contest(title, split, competitors, steps, files, settings, checkpoints, on_progress)

    def attack_classes(self) -> list[str]:
        """Those that can be left out."""
        table = self.split.table
        if len(table.classes) < 3:
            raise InputError(f"{table.files[0]}: leaving an attack class out needs at least two; see --classes")
        return list(table.classes[1:])

    def defaults(self) -> list[Competitor]:
        return [one for one in competitors_of(DEFAULTS) if one.second != "history" or self.split.table.ordered]

    def _without(self, name: str) -> Split:
        if (found := match(name, self.attack_classes())) is None:
            raise InputError(f"{name!r} is not among the attack classes {listed(self.attack_classes())}")
        return without_class(self.split, self.split.table.classes.index(found))

    def _read(self, data: Any, name: str) -> LabelledTable:
        if hasattr(data, "columns"):
            # A frame is read as a file is, and its file is hashed for the record.
            path = Path(tempfile.mkdtemp(prefix="wardwatch-"), name)
            weakref.finalize(self, shutil.rmtree, path.parent)
            data.write_csv(path) if hasattr(data, "write_csv") else data.to_csv(path, index=False)
            data = path
        return read_labelled(list(map(Path, data if isinstance(data, list | tuple) else [data])), self._reading)


def evaluate(data: Any, detectors: Any = None, **options: Any) -> Evaluation:
    """Compare detectors on a labelled table. The options are those of `Bench` and of `Bench.run`.

    `detectors` lists names such as "hybrid" or "xgboost+history", scikit-learn classifiers and `Competitor`s, or maps
    your own names to those.
    """
    for_run = {name: options.pop(name) for name in list(options) if name in Bench.run.__annotations__}
    return Bench(data, **options).run(detectors, **for_run)


def _title(table: LabelledTable) -> str:
    if table.profile:
        is_shared = table.profile.layout.startswith("CIC")
        return f"{table.profile.name} ({table.profile.layout.partition(', ')[2]})" if is_shared else table.profile.name
    return (
        table.files[0].name
        if len(table.files) == 1
        else Path(os.path.commonpath([f.absolute() for f in table.files])).name
    )

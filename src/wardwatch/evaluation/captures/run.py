"""An evaluation under way: its progress, and the checkpoints from which it resumes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from wardwatch.evaluation.captures.trials import Sides, files_of
from wardwatch.evaluation.checkpoints import Checkpoints, Result, kept_results
from wardwatch.evaluation.comparison import OnProgress
from wardwatch.training.captures import Source, run_job, warn_of_unseen
from wardwatch.training.examples import Examples, Harvest, harvest
from wardwatch.training.views import VIEWS
from wardwatch.workers import Task, Workers


class Run:
    def __init__(
        self,
        data: Mapping[str, str],
        checkpoints: Checkpoints | None,
        workers: Workers,
        show: OnProgress,
        total: int,
    ) -> None:
        self._data, self._checkpoints, self._workers = data, checkpoints, workers
        self._show, self._total, self._done = show, total, 0
        self._step(0)

    def harvests(self, sources: Sequence[Source]) -> Iterator[Harvest]:
        tasks = (
            ((self._data, str(one)), Task(_name(one), partial(_harvested, one), files_of([one]))) for one in sources
        )
        for stored in kept_results(tasks, self._workers, self._checkpoints, self._step):
            examples = {view: Examples(*(stored[f"{view}{part}"] for part in Examples._fields)) for view in VIEWS}
            yield Harvest(examples, stored["packets"], stored["attacks"], [])

    def folds(self, folds: Sequence[Sides], results: Callable[..., Iterator[Result]]) -> dict[str, Result]:
        """Detectors cannot be kept, only whole folds. So no more of those are begun at once than there are workers."""
        found, kept = {}, self._checkpoints
        for fold in folds:
            if kept and (stored := kept.read(kept.place((self._data, fold.key)))):
                found[fold.name] = stored
                self._step(fold.steps)
        missing = iter([fold for fold in folds if fold.name not in found])
        while some := list(islice(missing, self._workers.count)):
            for fold, result in zip(some, results(some, partial(self._workers.results, step=self._step)), strict=True):
                found[fold.name] = result
                if kept:
                    kept.write(kept.place((self._data, fold.key)), result)
        return {fold.name: found[fold.name] for fold in folds}

    def _step(self, count: int = 1) -> None:
        self._done += count
        self._show(self._done, self._total)


def _name(source: Source) -> str:
    return str(source) if isinstance(source, Path) else f"the simulated ward {source}"


def _harvested(source: Source) -> Result:
    result = run_job(harvest, source)
    if isinstance(source, Path):
        warn_of_unseen(source, result)
    arrays = {f"{view}{part}": rows for view, each in result.examples.items() for part, rows in each._asdict().items()}
    return {**arrays, "packets": result.packets, "attacks": result.attacks}

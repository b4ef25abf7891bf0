"""The order of an evaluation: folds first, then each fold's fits, then one reading of each of its test captures."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wardwatch.errors import InputError
from wardwatch.evaluation.captures import fitting, wording
from wardwatch.evaluation.captures.fitting import Fit, Sample
from wardwatch.evaluation.captures.origins import Fold, Origins, deal, find_origins, refuse_copies
from wardwatch.evaluation.captures.scorecards import COMPARED, scorecards
from wardwatch.evaluation.captures.scoring import FAMILIES, score_capture
from wardwatch.evaluation.checkpoints import Checkpoints
from wardwatch.evaluation.competitors import Competitor, check_names
from wardwatch.evaluation.provenance import provenance
from wardwatch.evaluation.resampling import FEWEST_UNITS
from wardwatch.evaluation.results import Candidate, Cost, Evaluation, Part
from wardwatch.model.file import load_model
from wardwatch.sensor.trees import SHIPPED_MODELS, check_schema, detector_of
from wardwatch.training.captures import Source, run_job, wards_as, warn_of_unseen
from wardwatch.training.examples import Examples, Harvest, harvest
from wardwatch.training.labelled import labels_file, schema_of
from wardwatch.training.splits import FIRST_ADDED_WARD
from wardwatch.training.views import VIEWS

Result = dict[str, Any]


def evaluate_captures(
    paths: Sequence[str | os.PathLike[str]],
    competitors: Sequence[Competitor],
    *,
    seeds: Sequence[int] = (0,),
    folds: int | None = None,
    simulate: int = 0,
    search: int = 0,
    models: Sequence[str | os.PathLike[str] | None] = (),
    checkpoints: Checkpoints | None = None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Evaluation:
    """Fit each competitor without a fold's origins, and run it on them. docs/evaluate-captures.md has the method.

    `paths` are labelled captures or folders of them. `models` are model files, which are scored as they are; None or
    "shipped" is the shipped one.
    """
    given = [None if model is None or os.fspath(model) == "shipped" else Path(model) for model in models]
    model_names = [file.name if file else "shipped" for file in given]
    names = [*(competitor.name for competitor in competitors), *model_names]
    check_names(names)
    if not names or not seeds:
        raise InputError("an evaluation needs at least one detector and one seed")
    origins = find_origins(paths)
    captures, dealt = origins.of(list(origins.captures)), deal(list(origins.captures), folds)
    if competitors and len(origins.captures) < 2 and not simulate:
        raise InputError(f"{captures[0]}: one origin leaves nothing to train on; add other captures, or --simulate")
    schema = schema_of(captures)
    files = [file or SHIPPED_MODELS[schema] for file in given]
    fitted = [_ready(file, captures, schema) for file in files]
    described = {competitor.name: competitor.description for competitor in competitors}
    settings = {"detectors": described, "folds": len(dealt), "simulate": simulate, "search": search}
    record = provenance(list(dict.fromkeys([*captures, *map(labels_file, captures)])), seeds, settings)
    refuse_copies(dict(list(record.data.items())[: len(captures)]))
    digests = {name: provenance([file], (), {}).data[file.name] for name, file in zip(model_names, files, strict=True)}
    record = replace(record, settings=record.settings | {"models": digests})

    wards = wards_as(schema, range(FIRST_ADDED_WARD, FIRST_ADDED_WARD + simulate))
    steps = [len(competitors) * len(seeds) + len(origins.of(fold.test)) for fold in dealt]
    sources = _training_sources(origins, dealt, wards) if competitors else {}
    run = _Run(record.data, checkpoints, on_progress, len(sources) + sum(steps))
    samples = [Sample(source, origin, run.harvest(source)) for source, origin in sources.items()]
    entries = [competitor.identity(search, seed) for competitor in competitors for seed in seeds]
    results, parts = {}, []
    for fold, count in zip(dealt, steps, strict=True):
        side = [sample for sample in samples if sample.origin not in fold.test]
        validation = sum(fitting.held_out(side)) if side and search > 1 else 0
        test, done = origins.of(fold.test), run.done + count
        key = fold, entries, list(seeds), simulate, digests
        results[fold.name] = run.kept(key, partial(_fold, competitors, fitted, seeds, search, side, test, run.step))
        run.step(done - run.done)
        parts += [Part(fold.name, seed, len(side) - validation, validation, len(test)) for seed in seeds]

    sizes = [len(origins.captures[origin]) for fold in dealt for origin in fold.test]
    by_origin = origins.by_folder and len(sizes) >= FEWEST_UNITS
    units = np.repeat(np.arange(len(sizes)), sizes).tolist() if by_origin else list(range(len(captures)))
    cards, comparisons = scorecards(names, seeds, results, units)
    return Evaluation(
        title=wording.title(origins),
        classes=["benign", *FAMILIES],
        split="by origin" if origins.by_folder else "by capture",
        why=wording.why(origins, dealt),
        parts=parts,
        resampled=wording.counted(max(units) + 1, "origin" if by_origin else "capture"),
        measure=COMPARED[0],
        detectors=cards,
        comparisons=comparisons,
        provenance=record,
        notes=wording.notes(origins, list(results.values()), bool(competitors), simulate, search),
    )


class _Run:
    """Counts the steps that are done, and keeps their results for a run that resumes."""

    def __init__(
        self, data: Mapping[str, str], checkpoints: Checkpoints | None, show: Callable[[int, int], object], total: int
    ) -> None:
        self._data, self._checkpoints, self._show, self._total, self.done = data, checkpoints, show, total, 0
        self.step(0)

    def step(self, count: int = 1) -> None:
        self.done += count
        self._show(self.done, self._total)

    def kept(self, key: object, function: Callable[[], Result]) -> Result:
        return self._checkpoints.get_or_run((self._data, key), function) if self._checkpoints else function()

    def harvest(self, source: Source) -> Harvest:
        stored = self.kept(str(source), partial(_harvested, source))
        self.step()
        examples = {view: Examples(*(stored[f"{view}{part}"] for part in Examples._fields)) for view in VIEWS}
        return Harvest(examples, stored["packets"], stored["attacks"], [])


def _harvested(source: Source) -> Result:
    result = run_job(harvest, source)
    if isinstance(source, Path):
        warn_of_unseen(source, result)
    arrays = {f"{view}{part}": rows for view, each in result.examples.items() for part, rows in each._asdict().items()}
    return {**arrays, "packets": result.packets, "attacks": result.attacks}


def _training_sources(origins: Origins, folds: Sequence[Fold], wards: Sequence[Source]) -> dict[Source, str | None]:
    trained = sorted({origin for fold in folds for origin in fold.training})
    sources: dict[Source, str | None] = {capture: name for name in trained for capture in origins.captures[name]}
    return sources | dict.fromkeys(wards)


def _ready(file: Path, captures: Sequence[Path], schema: str) -> Fit:
    model = load_model(file)
    try:
        check_schema(model, schema)
        detector = detector_of(model)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return Fit(
        detector,
        Cost(model_bytes=file.stat().st_size),
        wording.model_notes(model, file == SHIPPED_MODELS[schema], captures),
    )


def _fold(
    competitors: Sequence[Competitor],
    fitted: Sequence[Fit],
    seeds: Sequence[int],
    budget: int,
    side: Sequence[Sample],
    test: Sequence[Path],
    step: Callable[[], None],
) -> Result:
    """In the form that `scorecards` reads."""
    fits: list[tuple[Fit, dict[str, Any], list[Candidate]]] = []
    for competitor in competitors:
        for seed in seeds:
            tried = fitting.search(competitor, budget, seed, side)
            settings = max(tried, key=lambda candidate: candidate.score).settings if tried else {}
            fits.append((fitting.fit(competitor, settings, seed, side), settings, tried))
            step()
    # A model file is the same for every seed, and runs once.
    places = np.arange(len(fits)).reshape(-1, len(seeds)).tolist()
    places += [[len(fits) + at] * len(seeds) for at in range(len(fitted))]
    fits += [(fit, {}, []) for fit in fitted]
    scored = []
    for capture in test:
        scored.append(run_job(partial(score_capture, [fit.detector for fit, _, _ in fits]), capture))
        step()
    joined = {key: np.array([one[key] for one in scored]) for key in scored[0]}
    latencies = joined["seconds"].sum(axis=0) / joined["packets"].sum() * 1e6
    described = [
        {
            "settings": settings,
            "search": [asdict(candidate) for candidate in tried],
            "cost": asdict(replace(fit.cost, batch_microseconds=float(latency))),
            "notes": fit.notes,
            "episodes": fit.episodes and asdict(fit.episodes),
        }
        for (fit, settings, tried), latency in zip(fits, latencies, strict=True)
    ]
    return {
        "tallies": joined["tallies"][:, places],
        "device_days": joined["device_days"],
        "fits": [[described[at] for at in row] for row in places],
        "untrained": wording.untrained([sample.harvest for sample in side], joined["tallies"][:, 0]) if side else {},
    }

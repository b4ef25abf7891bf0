"""A learned model's way from candidate to active, and back."""

from dataclasses import replace

from wardwatch.errors import InputError
from wardwatch.model.detector import Model
from wardwatch.model.file import load_model, model_from_bytes, model_to_bytes
from wardwatch.sensor.first_stage import SHIPPED_MODELS
from wardwatch.sensor.store import Store
from wardwatch.sensor.store.models import Base, StoredModel, shipped_base
from wardwatch.sensor.traffic_models import VERDICTS, taught_over
from wardwatch.training.learning import guard, past
from wardwatch.training.learning.cases import Lessons, lessons_in
from wardwatch.training.learning.report import MOST_LISTED, Report
from wardwatch.training.learning.teaching import taught


def train_candidate(store: Store, by: str, base: str | None = None) -> StoredModel:
    """Build a candidate afresh from a base and all the verdicts that stand, check it, and store it with its report.

    The default base is the one that a sensor took up last, among those that the verdicts can teach.
    """
    last_verdict = store.last_verdict()
    chosen, lessons = _teachable(store, base)
    first, in_use = _models(store, chosen)
    candidate, learned = taught(first, lessons)
    checks = guard.check(first, in_use, candidate, lessons)
    (silenced, checked), raised = past.silenced(store, in_use, candidate), past.raised(store, in_use, candidate)
    report = Report(
        learned=learned,
        guard=checks,
        silenced=silenced[:MOST_LISTED],
        silenced_total=len(silenced),
        raised=raised[:MOST_LISTED],
        raised_total=len(raised),
        incidents_checked=checked,
        verdicts=len(lessons.verdicts) + len(lessons.left_out) + len(lessons.unused),
        last_verdict=last_verdict,
        left_out=list(reversed(lessons.left_out.values()))[:MOST_LISTED],
        left_out_total=len(lessons.left_out),
        is_empty=not lessons.verdicts,
    )
    return store.add_candidate(chosen.name, model_to_bytes(candidate), not report.failures, report.plain(), by)


def promote(store: Store, id: int, by: str) -> StoredModel:
    """Make a candidate the active model, if it passes the guard with the verdicts as they stand now."""
    stored, last_verdict = store.model(id), store.last_verdict()
    if stored.status == "candidate":
        report = Report.of(stored.report)
        if stored.passed:
            candidate = learned_model(store, id)
            lessons = lessons_in(store, candidate.schema)
            used = candidate.settings[VERDICTS]
            if isinstance(used, list) and (gone := [one for one in used if one not in lessons.verdicts]):
                why = "no known benign traffic comes near" if gone[0] in lessons.left_out else "no longer stands"
                raise InputError(f"model {id} learned from verdict {gone[0]}, which {why}: train again")
            first, in_use = _models(store, Base(stored.base, candidate.schema))
            report = replace(report, guard=guard.check(first, in_use, candidate, lessons))
            if report.failures:
                store.refuse_candidate(id, report.plain(), by)
        if report.failures:
            raise InputError(f"model {id} does not pass the guard. {report.failures[0]}")
    return store.promote_candidate(id, by, last_verdict)


def roll_back(store: Store, id: int, by: str) -> StoredModel | None:
    """Go back one step from this model, so a retry goes no further. Returns what is active again; None is the base."""
    stored = store.model(id)
    if stored.status != "active":
        raise InputError(f"model {id} is not in use")
    return store.roll_back_model(by, stored.base)


def learned_model(store: Store, id: int) -> Model:
    """A stored model as sensors run it: what it was taught, over its base as that is installed now."""
    learned = model_from_bytes(store.model_content(id), f"model {id}")
    return taught_over(_base_model(store, Base(store.model(id).base, learned.schema)), learned)


def _teachable(store: Store, name: str | None) -> tuple[Base, Lessons]:
    bases = list(dict.fromkeys([*store.bases(), *map(shipped_base, SHIPPED_MODELS)]))
    if name is not None and name not in (names := [base.name for base in bases]):
        raise InputError(f"{store.name}: there is no base {name}; there are {', '.join(names)}")
    why = "give some verdicts first"
    for base in bases:
        if name in (None, base.name):
            lessons = lessons_in(store, base.schema)
            if lessons.verdicts or lessons.left_out:
                return base, lessons
            if lessons.unused:
                why = "no verdict has rows or a named attacker behind it. Policy and suppressed incidents teach nothing"
    raise InputError(f"there is nothing to learn: {why}")


def _models(store: Store, base: Base) -> tuple[Model, Model]:
    """The base, and the model that its sensors run."""
    first, active = _base_model(store, base), store.promoted(base.name)
    return first, learned_model(store, active.id) if active else first


def _base_model(store: Store, base: Base) -> Model:
    content = store.base_content(base.name)
    return load_model(SHIPPED_MODELS.get(base.schema)) if content is None else model_from_bytes(content, base.name)

"""The check that a candidate must pass: known attacks stay caught, and benign traffic stays quiet."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.detections import FAMILIES, MODELLED
from wardwatch.model.detector import Allowance, Model
from wardwatch.model.rules import allowance_scope
from wardwatch.sensor.allowances import Scope, limits_of, scope_of
from wardwatch.sensor.first_stage import tree_name
from wardwatch.traffic import features as f
from wardwatch.training.example_files import guard_examples
from wardwatch.training.examples import ROWS_AN_ATTACK, Examples, View
from wardwatch.training.learning.cases import VIEWS_BY_NAME, Case, Lessons, SignCase
from wardwatch.training.learning.flagging import Flagger
from wardwatch.training.learning.report import FamilyCheck
from wardwatch.training.views import WATCHED

MOST_NEW_FLAGS = 20
"""How many more of a family's benign rows than the base a candidate may flag."""
MOST_FORGOTTEN = 0.05
"""The share of attacks, caught thanks to earlier verdicts, that may go when a site's tree is fitted anew."""
CROWD = 10
"""An allowance that any sender can use counts this many times."""


class _Tally(NamedTuple):
    caught: NDArray[np.bool_]  # of the shipped attacks, as their own family
    local: NDArray[np.bool_]
    flagged: int


def check(base: Model, in_use: Model, candidate: Model, lessons: Lessons) -> list[FamilyCheck]:
    """A check for each family that trees find, then one for each whose signs are allowed or confirmed."""
    signs = [*candidate.sign_allowances, *(case.scope for case in lessons.sign_attacks)]
    return _check_rows(base, in_use, candidate, lessons.attacks) + [
        _check_signs(family, base, in_use, candidate, lessons.sign_attacks)
        for family in FAMILIES
        if any(sign.family == family for sign in signs)
    ]


def _check_signs(family: str, base: Model, in_use: Model, candidate: Model, attacks: Sequence[SignCase]) -> FamilyCheck:
    local = [case for case in attacks if case.scope.family == family]
    first, before, after = (_caught(model, local) for model in (base, in_use, candidate))
    failure = _losing(family, sorted(first - after))
    allowed = sum(one.family == family for one in candidate.sign_allowances)
    return FamilyCheck(family, len(local), len(local), len(before), len(after), 0, 0, 0, float(allowed), failure)


def _caught(model: Model, attacks: Sequence[SignCase]) -> set[int]:
    """The verdicts of the attacks whose attackers are not allowed that sign, alone or as one of a pair.

    Two pairs that share one party are apart, since that party may be the honest server in both.
    """
    allowed = defaultdict(list)
    for one in model.sign_allowances:
        allowed[one.family, one.sign].append(set(one.parties))
    return {
        verdict
        for scope, _, verdict in attacks
        if not any(
            parties.issubset(scope.parties) or parties.issuperset(scope.parties)
            for parties in allowed[scope.family, scope.sign]
        )
    }


def _check_rows(base: Model, in_use: Model, candidate: Model, attacks: Sequence[Case]) -> list[FamilyCheck]:
    flaggers, checks = [Flagger(model) for model in (base, in_use, candidate)], []
    examples = guard_examples(base.schema)
    for number, family in enumerate(one.name for one in MODELLED):
        known = {view: _whole(view, part) for view, part in examples.items() if view[0] == number}
        local = [case for case in attacks if case.family == family]
        first, before, after = (_tally(flagger, known, local) for flagger in flaggers)
        hidden = _hidden(candidate.allowances, flaggers[-1], known)
        blind_spots = sum(share for share, _ in hidden)
        lost = [
            case.verdict
            for case, is_lost in zip(local, (first.local | before.local) & ~after.local, strict=True)
            if is_lost
        ]
        failure = _losing(family, lost) or _forgetting(family, first, before, after) or _blinding(family, hidden)
        if not failure and after.flagged > first.flagged + MOST_NEW_FLAGS:
            failure = (
                f"It would flag {after.flagged:,} known benign rows as {family}, and the base {first.flagged:,}. "
                "Review the verdicts that name this family."
            )
        caught = (int(tally.caught.sum() + tally.local.sum()) for tally in (before, after))
        checks.append(
            FamilyCheck(
                family,
                len(after.caught) + len(local),
                len(local),
                next(caught),
                next(caught),
                sum(len(part.ordinary) for part in known.values()),
                before.flagged,
                after.flagged,
                round(float(blind_spots), 2),
                failure,
            )
        )
    return checks


def _losing(family: str, verdicts: list[int]) -> str | None:
    if not verdicts:
        return None
    return (
        f"It would miss {len(verdicts):,} of the {family} attacks confirmed here, such as that of verdict "
        f"{verdicts[0]}. Review the false alarms of the same device."
    )


def _forgetting(family: str, base: _Tally, before: _Tally, after: _Tally) -> str | None:
    if (base.caught & ~after.caught).any() or after.caught.sum() < (1 - MOST_FORGOTTEN) * before.caught.sum():
        return (
            f"It would miss {(before.caught & ~after.caught).sum():,} known {family} attacks that are caught now. "
            "If the model in use learned from verdicts that were wrong, roll it back first."
        )
    return None


def _blinding(family: str, hidden: list[tuple[float, Allowance]]) -> str | None:
    if not hidden:
        return None
    share, widest = max(hidden, key=lambda pair: pair[0])
    advice = "Revert the false alarms that were attacks, and use a suppression for traffic that is expected."
    counts, scope = FAMILIES[family].modelled, allowance_scope(widest)
    if share > counts.widest_allowance:
        return f"Allowing {scope} would hide too many known {family} attacks, were they sent that way. {advice}"
    if (total := sum(share for share, _ in hidden)) > counts.most_blind_spots:
        return (
            f"Its allowances would hide as many known {family} attacks as ignoring {total:.1f} devices would, and the "
            f"limit is {counts.most_blind_spots:g}. The widest is {scope}. {advice}"
        )
    return None


def _tally(flagger: Flagger, known: dict[View, Examples], local: Sequence[Case]) -> _Tally:
    caught = [_by_attack(flagger.recognises(tree_name(*view), part.attack)).any(axis=1) for view, part in known.items()]
    flagged = sum(int(flagger.flags(tree_name(*view), part.ordinary).sum()) for view, part in known.items())
    return _Tally(np.concatenate(caught), flagger.alerts(local), flagged)


def _hidden(
    allowances: Sequence[Allowance], flagger: Flagger, known: dict[View, Examples]
) -> list[tuple[float, Allowance]]:
    """For each scope, the share of the family's caught attacks that would go unseen if they all came from within it."""
    flags = {view: _by_attack(flagger.flags(tree_name(*view), part.attack)) for view, part in known.items()}
    caught = max(1, sum(int(one.any(axis=1).sum()) for one in flags.values()))
    by_scope: dict[Scope, list[Allowance]] = {}
    for allowance in allowances:
        by_scope.setdefault(scope_of(allowance), []).append(allowance)
    hidden = []
    for view, part in known.items():
        columns = part.attack[:, WATCHED[view]].T.copy()
        for scope, group in by_scope.items():
            if VIEWS_BY_NAME.get(scope.view) != view:
                continue
            covered = np.any([~(columns > limits_of(one)[WATCHED[view], None]).any(axis=0) for one in group], axis=0)
            unseen = flags[view].any(axis=1) & ~(flags[view] & ~_by_attack(covered)).any(axis=1)
            weight = CROWD if view[1] == f.RECEIVER and scope.peer is None else 1
            hidden.append((weight * int(unseen.sum()) / caught, group[0]))
    return hidden


def _by_attack(of_rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return of_rows.reshape(-1, ROWS_AN_ATTACK)


def _whole(view: View, examples: Examples) -> Examples:
    parts = [np.full((len(part), f.WIDTH), np.nan, np.float32) for part in examples]
    for whole, part in zip(parts, examples, strict=True):
        whole[:, WATCHED[view]] = part
    return Examples(*parts)

"""Stage 2: deciding on the candidates that stage 1 finds worth a look, from their scores, history and novelty."""

import math
from collections import OrderedDict
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.detections import FAMILIES
from wardwatch.detections.findings import Finding, Party
from wardwatch.model.agent import THRESHOLD
from wardwatch.model.novelty import Novelty
from wardwatch.model.second_stage import SecondStage
from wardwatch.recent import Recent
from wardwatch.sensor.allowances import party_of
from wardwatch.sensor.envelopes import LEARNING_SECONDS, Deviation, Envelopes
from wardwatch.sensor.first_stage import Detector, FirstStage, Scorer
from wardwatch.traffic.features import SENDER, TRAILS
from wardwatch.traffic.tracking.tracker import Rows

LEAST_SCORE = 0.05
"""A candidate with a lower score and no novelty is benign without asking the agent, and is not part of any history."""
ANOMALY_MARGIN = math.log(2)
_LEAST_ANOMALY = 3  # one or two of anything may be garbled frames
_MAX_RUNS = 8192
_MAX_INVOLVED = 65_536
_ORDINARY = Deviation(0.0, 0.0, 0, 0.0)

Address = tuple[int, int]


class Alert(NamedTuple):
    """A candidate that the model takes for an attack."""

    family: int  # the number of its trail, or TRAILS for an anomaly
    candidate: np.void
    values: NDArray[np.float32]
    score: float
    age: int  # of the device, in seconds
    ends: tuple[Address, Address]  # the candidate's attacker and victim, which are slow to read from it
    scorer: Scorer | None = None  # an anomaly has none
    decision: np.void | None = None  # the agent's
    deviation: Deviation = _ORDINARY
    envelope: Novelty | None = None  # of benign rows like this one

    def kept(self) -> "Alert":
        """A copy that outlives its batch."""
        # By way of bytes, NumPy copies a record whole and not one field at a time.
        return self._replace(
            candidate=np.frombuffer(self.candidate.tobytes(), self.candidate.dtype)[0], values=self.values.copy()
        )


class Step(NamedTuple):
    """A candidate as stage 2 met it. A run is a device's candidates of one view, with no long pause among them."""

    candidate: np.void
    run: int
    score: float
    novelty: tuple[float, float]


class DecisionStage:
    """Where `steps` is given, it gathers all that an agent would be asked about."""

    def __init__(self, detector: Detector, steps: list[Step] | None = None) -> None:
        self.envelopes, self._steps = Envelopes(), steps
        self.use(detector)
        self._run_numbers = count()
        self._involved = Recent[object, float](_MAX_INVOLVED)  # until when an address is part of an attack
        self._anomalous = Recent[object, float](_MAX_INVOLVED)
        self._waiting: list[Alert] = []

    def use(self, detector: Detector) -> None:
        """Devices keep their envelopes. Their histories were of the old detector's scores, and start again."""
        self._first = FirstStage(detector)
        self._agent = SecondStage(detector.agent, _MAX_RUNS) if detector.agent else None
        self._has_history = self._agent is not None or self._steps is not None
        self._least = LEAST_SCORE if self._has_history else THRESHOLD
        self.ceilings = self._first.ceilings(self._least)
        """Candidates under these come to nothing, so a tracker may pass them over."""
        self._runs: OrderedDict[object, tuple[int, int, int]] = OrderedDict()  # a slot, a number and the latest time

    def alerts(self, rows: Rows) -> Iterator[Alert]:
        """In time order. An anomaly waits for its second to end, since a known family may yet account for it."""
        (views, scores, outside), ages = self._first.score(rows), rows.keys["age"]
        for at in np.flatnonzero((scores > self._least) | outside).tolist():
            candidate = rows.candidates[at]
            yield from self.anomalies_before(int(candidate["now"]))
            row = int(candidate["row"])
            if self._first.allows(candidate, rows.values[row]):
                continue
            age, ends = ages.item(row), candidate["parties"].item()[:2]
            candidate = Alert(int(candidate["trail"]), candidate, rows.values[row], scores[at], age, ends)
            if alert := self._decide(candidate, int(views[at]), bool(outside[at])):
                yield alert
        yield from self.anomalies_before(rows.now)

    def allows(self, finding: Finding) -> bool:
        """Whether a verdict has taught the model that this sign is harmless from these attackers."""
        family = FAMILIES[finding.family]
        parties = finding.parties or [Party("attacker", finding.attacker, finding.attacker_mac)]
        names = (party_of(family, one.address, one.mac) for one in parties if one.role == "attacker")
        return self._first.allows_sign(finding.family, finding.sign, frozenset(filter(None, names)))

    def anomalies_before(self, now: float) -> Iterator[Alert]:
        if self._waiting and self._waiting[0].candidate["now"] < now:
            waiting, self._waiting = self._waiting, []
            for alert in waiting:
                if not _holds(self._involved, alert):
                    if alert.age >= LEARNING_SECONDS:
                        _mark(self._anomalous, alert)
                    yield alert

    def _decide(self, alert: Alert, view: int, is_outside: bool) -> Alert | None:
        candidate, novelty, is_attack = alert.candidate, self._first.novelties.get(view), alert.score > THRESHOLD
        key, deviation = (view, int(candidate["device"])), _ORDINARY
        if novelty and is_outside and (self._has_history or not is_attack):
            deviation = self.envelopes.score(key, novelty, alert.values, alert.age)
        if self._has_history and view in self._first.scorers:
            slot, run = self._run_of(key, candidate)
            if self._steps is not None:
                self._steps.append(Step(candidate.copy(), run, alert.score, deviation[:2]))
            if self._agent:
                chances = np.array([[1 - alert.score, alert.score]])
                decision = self._agent.decide(chances, np.array([slot]), np.array([deviation[:2]]))[0]
                alert, is_attack = alert._replace(score=decision["score"], decision=decision), decision["action"] > 0
        if is_attack:
            _mark(self._involved, alert)
            scorer = self._first.scorer_of(view, alert.values)
            return alert._replace(score=float(alert.score), scorer=scorer, envelope=novelty)
        if novelty is None or not is_outside or _holds(self._involved, alert):
            return None
        is_learning, distance = alert.age < LEARNING_SECONDS, deviation.own
        if distance > ANOMALY_MARGIN and alert.values[deviation.column] >= _LEAST_ANOMALY:
            score = distance / (distance + ANOMALY_MARGIN)
            self._waiting.append(alert.kept()._replace(family=TRAILS, score=score, deviation=deviation))
        if is_learning or not (distance > ANOMALY_MARGIN or _holds(self._anomalous, alert)):
            self.envelopes.learn(key, novelty, alert.values, alert.age)
        return None

    def _run_of(self, key: object, candidate: np.void) -> tuple[int, int]:
        now = int(candidate["now"])
        if key in self._runs:
            slot, run, last = self._runs.pop(key)
        else:
            slot = len(self._runs) if len(self._runs) < _MAX_RUNS else self._runs.popitem(last=False)[1][0]
            run = last = 0
        if now - last > candidate["patience"]:
            run = next(self._run_numbers)
            if self._agent:
                self._agent.forget(slot)
        self._runs[key] = slot, run, now
        return slot, run


def _mark(until: Recent[object, float], alert: Alert) -> None:
    end = float(alert.candidate["now"]) + float(alert.candidate["patience"])
    for address in alert.ends:
        until[address] = max(until.get(address, 0), end)


def _holds(until: Recent[object, float], alert: Alert) -> bool:
    """Whether the candidate's source is marked or, for a receiver's row, the receiver."""
    parties = alert.ends[:1] if alert.candidate["role"] == SENDER else alert.ends
    return any(until.get(address, 0) >= alert.candidate["now"] for address in parties)

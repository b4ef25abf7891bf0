"""Training the DQN on traffic, and keeping it only where it does better than the threshold."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.learn.dqn.comparison import compare
from wardwatch.learn.dqn.settings import Settings
from wardwatch.learn.dqn.stream import Stream
from wardwatch.learn.dqn.training import Progress, fit_agent
from wardwatch.model.agent import Agent
from wardwatch.sensor.decisions import DecisionStage, Step
from wardwatch.sensor.first_stage import Detector
from wardwatch.traffic.labels import Attack
from wardwatch.traffic.stream import Stream as Packets
from wardwatch.traffic.tracking.state import CANDIDATE
from wardwatch.traffic.tracking.tracker import Tracker
from wardwatch.training.examples import UNSURE, Labeller

LEAST_CAPTURES = 6


class Record(NamedTuple):
    """What stage 2 would meet in one capture, in time order."""

    scores: NDArray[np.float64]
    novelty: NDArray[np.float64]
    labels: NDArray[np.bool_]
    runs: NDArray[np.int64]


class Trial(NamedTuple):
    agent: Agent
    is_better: bool
    summary: str
    progress: Progress


def record(detector: Detector, capture: Path, attacks: Sequence[Attack]) -> Record:
    """`detector` must not have been trained on this capture."""
    steps: list[Step] = []
    judge, packets = DecisionStage(detector, steps), Packets([capture])
    for rows in Tracker(packets.secret).rows(packets):
        for _ in judge.alerts(rows):
            pass
    labels = Labeller(attacks).label(np.array([step.candidate for step in steps], CANDIDATE))
    kept = [step for step, label in zip(steps, labels, strict=True) if label != UNSURE]
    return Record(
        np.array([step.score for step in kept]),
        np.array([step.novelty for step in kept]).reshape(-1, 2),
        labels[labels != UNSURE] >= 0,
        np.array([step.run for step in kept], np.int64),
    )


def as_stream(records: Sequence[Record]) -> Stream | None:
    scores, novelty, labels, _ = map(np.concatenate, zip(*records, strict=True))
    runs = np.concatenate([number << 32 | one.runs for number, one in enumerate(records)])
    return Stream(np.column_stack([1 - scores, scores]), novelty, labels, runs) if len(scores) else None


def try_agent(records: Sequence[Record], settings: Settings) -> Trial | None:
    """Train on the first two thirds of the captures, and compare with the threshold on the rest."""
    cut = len(records) * 2 // 3
    training, validation = as_stream(records[:cut]), as_stream(records[cut:])
    if training is None or validation is None:
        return None
    agent, progress = fit_agent(training, settings)
    return Trial(agent, *_against_threshold(agent, validation, settings), progress)


def _against_threshold(agent: Agent, stream: Stream, settings: Settings) -> tuple[bool, str]:
    """Reward is paid by the row, so a long attack can pay for many false incidents. Those must not rise as well."""
    ours, theirs = stream.actions(agent), stream.actions(None)
    gain = compare(stream, ours, theirs, settings.rewards, settings.seed)
    (caught, false), (their_caught, their_false) = _runs_alerted(stream, ours), _runs_alerted(stream, theirs)
    summary = (
        f"the DQN's reward less the threshold's was {gain}; it alerted in {caught:,} attack runs against "
        f"{their_caught:,}, and in {false:,} benign runs against {their_false:,}"
    )
    return gain.low > 0 and caught >= their_caught and false <= their_false, summary


def _runs_alerted(stream: Stream, actions: NDArray[np.int32]) -> tuple[int, int]:
    runs = np.asarray(stream.slots)
    is_attack, alerted = np.bincount(runs, stream.labels) > 0, np.bincount(runs, actions) > 0
    return int(np.sum(alerted & is_attack)), int(np.sum(alerted & ~is_attack))

"""What policies earn in the paper's episodes, of which half the rows are benign."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wardwatch.evaluation.results import Scorecard
from wardwatch.learn.dqn import Settings


def rival_rewards(agent: Settings, seed: int) -> dict[str, NDArray[np.float64]]:
    """In each episode of two classes: Eq. 4's ceiling, a coin's reward, and that of never alerting."""
    shape = agent.episodes, agent.steps
    labels = np.broadcast_to(np.arange(agent.steps) % 2, shape)
    actions = {"ceiling": labels, "random": np.random.default_rng(seed).integers(2, size=shape), "static": 0 * labels}
    return {name: agent.rewards.table(2)[labels, chosen].sum(axis=1, dtype=float) for name, chosen in actions.items()}


def episode_reward(card: Scorecard, agent: Settings) -> float | None:
    """The mean reward of an episode drawn from a detector's test rows, if those hold both sides."""
    counts = np.array(card.confusion)
    earned = counts * agent.rewards.table(len(counts))
    if not counts[0].any() or not counts[1:].any():
        return None
    return float(agent.steps / 2 * (earned[0].sum() / counts[0].sum() + earned[1:].sum() / counts[1:].sum()))


def last_tenth(values: Sequence[float]) -> float:
    return float(np.mean(values[-max(len(values) // 10, 1) :]))

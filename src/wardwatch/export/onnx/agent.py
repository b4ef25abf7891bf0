"""The agent's network, and the inputs that it takes from one row: (n, k) and float32, as in `model.second_stage`."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wardwatch.export.onnx.graph import Value, squashed
from wardwatch.model.agent import Agent
from wardwatch.model.novelty import Novelty

_PASSED_OVER = -1e30


def action_values(agent: Agent, state: Value) -> Value:
    """(n, classes): the worth of each action."""
    start = 0
    for inputs, outputs in pairwise(agent.sizes):
        layer = agent.weights[start : start + (inputs + 1) * outputs].reshape(-1, outputs)
        state = (state.op("Relu") if start else state).op("Gemm", layer[:-1], layer[-1])
        start += layer.size
    return state


def paper_state(chances: Value, classes: int, leaves: Value) -> Value:
    return chances.argmax().op("Equal", np.arange(classes)).cast(np.float32).join(chances.max(), leaves)


def mirrored(rows: Value) -> Value:
    """The squashed values and then their negatives, so that one subtraction compares a row with both bounds."""
    narrow = rows.cast(np.float32)
    values, is_finite = squashed(narrow.cast(np.float64)).cast(np.float32), narrow.is_finite()
    return values.where(is_finite, _PASSED_OVER).join(values.op("Neg").where(is_finite, _PASSED_OVER))


def mirrored_bounds(low: NDArray[np.float32], high: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.concatenate((high, -low))


def outside(values: Value, bounds: Value | NDArray[np.float32]) -> Value:
    """How far `mirrored` values lie beyond `mirrored_bounds`."""
    return (values - bounds).op("Relu")


def novelty(gaps: Value, envelope: Novelty) -> Value:
    """(n, 1) from 0 to 1, for the gaps that `outside` gives."""
    return 1 - 1 / ((gaps / np.tile(envelope.scale, 2)).max() + 1)


def benign_novelty(values: Value, envelope: Novelty) -> Value:
    return novelty(outside(values, mirrored_bounds(envelope.low, envelope.high)), envelope)

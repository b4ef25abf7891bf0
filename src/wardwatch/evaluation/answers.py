"""Rows that a detector did not learn from, and what it says of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Held(NamedTuple):
    """Validation or test rows, without their inputs."""

    labels: NDArray[np.int32]
    devices: NDArray[np.int32] | None  # from 0; None unless the rows are a stream
    seconds: NDArray[np.float64] | None


class Answers(NamedTuple):
    classes: NDArray[np.intp]  # 0 is benign
    scores: NDArray[np.float64] | None = None  # on any scale that rises with the suspicion of an attack
    probabilities: NDArray[np.float64] | None = None  # (rows, classes)

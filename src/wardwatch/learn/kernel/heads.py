"""Linear models by Newton's method: multinomial logistic regression and the squared-hinge SVM.

They minimise what scikit-learn's `LogisticRegression` and `LinearSVC` do. Each step is solved by conjugate gradients,
preconditioned with the Hessian of a sample of rows. Products with the features are float32; all else is float64.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, helmert, lapack
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from wardwatch.learn.kernel.samples import Indices
from wardwatch.model.kernel_scoring import Floats

Design = NDArray[np.float32]  # (rows, features + 1); the last column is ones

TOLERANCE = 1e-8  # stop once a step promises less than this share of the loss
MOST_STEPS, MOST_GRADIENTS, MOST_HALVINGS = 100, 50, 30
FORCING = 0.1  # the share of the residual that conjugate gradients leave
ROWS_A_FEATURE = 8  # in the preconditioner's sample


class Head(NamedTuple):
    weights: Floats  # (classes, features + 1)
    sharpness: float = 1.0


class _Local(NamedTuple):
    """A loss near given (outputs, rows) margins."""

    value: float
    slope: Floats
    bend: Callable[[Floats], Floats]  # multiplies each row's change of margins by its Hessian
    # Orthonormal (outputs, outputs) directions that hardly interact, and the (outputs, rows) curvature along them.
    axes: Callable[[], tuple[Floats, Floats]]


def logistic(design: Design, labels: Indices, costs: Floats) -> Head:
    """`labels` hold every number from 0 to their greatest. A row's cost is C times its weight."""
    count, everyone = int(labels.max()) + 1, np.arange(len(labels))
    if count == 1:
        return Head(np.zeros((1, design.shape[1])))
    # The best weights sum to zero over the classes, so one output fewer is enough.
    contrasts = helmert(count)
    # Two classes usually share one vector, whose penalty is twice that of its two halves.
    costs = costs / 2 if count == 2 else costs

    def loss(margins: Floats) -> _Local:
        logs = log_softmax(contrasts.T @ margins, axis=0)
        chances = np.exp(np.maximum(logs, -40))
        weighted = chances * costs
        slope = weighted.copy()
        slope[labels, everyone] -= costs

        def bend(change: Floats) -> Floats:
            change = contrasts.T @ change
            change -= np.einsum("kn,kn->n", chances, change)
            change *= weighted
            return np.asarray(contrasts @ change)

        def axes() -> tuple[Floats, Floats]:
            # Classes that are confused with each other are stiff in their difference and slack in their sum.
            total = np.diag(weighted.sum(axis=1)) - weighted @ chances.T
            turn = np.linalg.eigh(contrasts @ total @ contrasts.T)[1].T
            mixes = turn @ contrasts
            return turn, costs * np.maximum(np.square(mixes) @ chances - np.square(mixes @ chances), 0)

        return _Local(-float(costs @ logs[labels, everyone]), contrasts @ slope, bend, axes)

    penalty = np.append(np.ones(design.shape[1] - 1), 0)
    return Head(contrasts.T @ _minimise(design, loss, count - 1, penalty))


def svm(design: Design, labels: Indices, costs: Floats) -> Head:
    """Each class against the rest. The sharpness is the one that gives the training rows their least log-loss."""
    count = int(labels.max()) + 1
    weights = np.zeros((count, design.shape[1]))
    for label in range(count <= 2, count):
        weights[label] = _against_rest(design, np.where(labels == label, 1.0, -1.0), costs)
    margins, everyone = _times(weights, design.T), np.arange(len(labels))

    def loss(sharpness: float) -> float:
        return -float(costs @ log_softmax(sharpness * margins, axis=0)[labels, everyone])

    return Head(weights, float(minimize_scalar(loss, bounds=(0.1, 10), options={"xatol": 0.01}).x))


def _against_rest(design: Design, signs: Floats, costs: Floats) -> Floats:
    def loss(margins: Floats) -> _Local:
        slack = np.maximum(1 - signs * margins, 0)
        curvature = 2 * costs * (slack > 0)
        value = float(costs @ np.square(slack[0]))
        return _Local(value, -curvature * signs * slack, curvature.__mul__, lambda: (np.eye(1), curvature))

    return np.asarray(_minimise(design, loss, 1, np.ones(design.shape[1]))[0])


def _minimise(design: Design, loss: Callable[[Floats], _Local], outputs: int, penalty: Floats) -> Floats:
    """The (outputs, features + 1) weights with the least loss plus half their squares times `penalty`."""
    weights, margins = np.zeros((outputs, design.shape[1])), np.zeros((outputs, len(design)))
    here = loss(margins)
    value = here.value
    for _ in range(MOST_STEPS):
        gradient = _times(here.slope, design) + penalty * weights
        step, change = _newton_step(design, here, gradient, penalty)
        promise = -float(np.vdot(gradient, step))
        for length in 0.5 ** np.arange(MOST_HALVINGS):
            there = loss(margins + length * change)
            reached = there.value + float((penalty * np.square(weights + length * step)).sum()) / 2
            if reached <= value - 1e-4 * length * promise:
                break
        else:
            break  # rounding hides whatever gain is left
        weights, margins, here, value = weights + length * step, margins + length * change, there, reached
        if promise <= TOLERANCE * value:
            break
    return weights


def _newton_step(design: Design, here: _Local, gradient: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """The step in the weights, and the change that it makes in the margins."""
    turn, curvatures = here.axes()
    factors = [_sampled_factor(design, curvature, penalty) for curvature in curvatures]

    def precondition(residual: Floats) -> Floats:
        parts = zip(factors, turn @ residual, strict=True)
        return np.asarray(turn.T @ [cho_solve((factor, True), part, check_finite=False) for factor, part in parts])

    step, change, residual = np.zeros_like(gradient), np.zeros_like(here.slope), -gradient
    direction = precondition(residual)
    size = first = np.vdot(residual, direction)
    for _ in range(MOST_GRADIENTS):
        if size <= FORCING**2 * first:
            break
        moved = _times(direction, design.T)
        bent = _times(here.bend(moved), design) + penalty * direction
        if (stiffness := np.vdot(direction, bent)) <= 0:
            break
        length = size / stiffness
        step += length * direction
        change += length * moved
        residual = residual - length * bent
        eased = precondition(residual)
        size, before = np.vdot(residual, eased), size
        direction = eased + size / before * direction
    return step, change


def _sampled_factor(design: Design, curvature: Floats, penalty: Floats) -> Floats:
    """The Cholesky factor of a Hessian, estimated from rows taken in proportion to their curvature."""
    stride = max(curvature.sum() / (ROWS_A_FEATURE * max(design.shape[1], 256)), 1e-12)
    chances = np.minimum(curvature / stride, 1)
    taken = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    sample = design[taken]
    sample *= np.sqrt(np.maximum(curvature[taken], stride)).astype(np.float32)[:, None]
    hessian = (sample.T @ sample).astype(np.float64).T
    diagonal = hessian.diagonal().copy()
    # Rounding can leave the matrix short of positive definite.
    for excess in (1e-6, 1e-4, 1e-2, 1):
        np.fill_diagonal(hessian, diagonal * (1 + excess) + np.maximum(penalty, 1e-6))
        factor, failed = lapack.dpotrf(hessian, lower=True, clean=False)
        if not failed:
            break
    return np.asarray(factor)


def _times(small: Floats, large: Design) -> Floats:
    return (small.astype(np.float32) @ large).astype(np.float64)

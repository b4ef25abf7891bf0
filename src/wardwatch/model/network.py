"""The forward pass of a small ReLU network whose weights are one flat float32 array.

A layer is an (inputs + 1, outputs) matrix whose last row is its bias. A row of `units` holds every layer's values, the
input first and the output last, with a constant 1 after each layer that feeds another.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.jit import inlined, step
from wardwatch.model.simd import SIMD_WIDTH, add_scaled, load, store, zeros

Floats = NDArray[np.float32]
NO_FLOOR = -np.inf


class Matrix(NamedTuple):
    """A window on a flat array."""

    values: Floats
    start: int | np.int64
    down: int | np.int64  # the distance between rows
    across: int | np.int64  # and between columns


def weight_count(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def new_units(sizes: Sequence[int], rows: int) -> Floats:
    return np.ones(rows * (sum(sizes) + len(sizes) - 1), np.float32)


@inlined
def unit_count(sizes: NDArray[np.int64]) -> int:
    count = len(sizes) - 1
    for layer in range(len(sizes)):
        count += sizes[layer]
    return count


@step
def forward(weights: Floats, sizes: NDArray[np.int64], units: Floats, rows: int) -> None:
    """Fill the first `rows` rows of `units` from their inputs."""
    width, unit, weight = unit_count(sizes), np.int64(0), np.int64(0)
    for layer in range(len(sizes) - 1):
        inputs, outputs = sizes[layer] + 1, sizes[layer + 1]
        before, after = Matrix(units, unit, width, np.int64(1)), Matrix(units, unit + inputs, width, np.int64(1))
        floor = 0.0 if layer + 2 < len(sizes) else NO_FLOOR
        multiply(before, Matrix(weights, weight, outputs, np.int64(1)), after, (rows, inputs, outputs), floor)
        unit += inputs
        weight += inputs * outputs


@inlined
def best(values: NDArray[Any], start: int, stop: int) -> int:
    """The position of the greatest value in a range, the first on ties."""
    found, most = start, values[start]
    for at in range(start + 1, stop):
        value = values[np.uint64(at)]
        found, most = at if value > most else found, value if value > most else most
    return found


@step
def multiply(left: Matrix, right: Matrix, out: Matrix, shape: tuple[int, int, int], floor: float) -> None:
    """`out = max(left @ right, floor)` for a shape of (rows, inner, columns). Only `left` may have `across` above 1."""
    rows, inner, columns = shape
    for column in range(0, columns, SIMD_WIDTH):
        count, row = columns - column, np.int64(0)
        # Four rows at once share each load and keep the multiplier busy. A row's sum is the same either way.
        while row + 4 <= rows:
            a = b = c = d = zeros()
            for i in range(inner):
                vector = load(right.values, right.start + i * right.down + column, count)
                at = left.start + row * left.down + i * left.across
                a = add_scaled(a, vector, left.values[np.uint64(at)])
                b = add_scaled(b, vector, left.values[np.uint64(at + left.down)])
                c = add_scaled(c, vector, left.values[np.uint64(at + 2 * left.down)])
                d = add_scaled(d, vector, left.values[np.uint64(at + 3 * left.down)])
            at = out.start + row * out.down + column
            store(out.values, at, count, a, floor)
            store(out.values, at + out.down, count, b, floor)
            store(out.values, at + 2 * out.down, count, c, floor)
            store(out.values, at + 3 * out.down, count, d, floor)
            row += 4
        while row < rows:
            a = zeros()
            for i in range(inner):
                vector = load(right.values, right.start + i * right.down + column, count)
                a = add_scaled(a, vector, left.values[np.uint64(left.start + row * left.down + i * left.across)])
            store(out.values, out.start + row * out.down + column, count, a, floor)
            row += 1

"""Calls into compiled code that cost well under a microsecond."""

from collections.abc import Callable
from math import prod
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.cgutils import alloca_once, raw_memcpy
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from wardwatch.jit import LINE


def dense(dtype: DTypeLike, ndim: int = 1) -> Any:
    """The type of a C-ordered array."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C")


def strided(dtype: DTypeLike) -> Any:
    """The type of a 2-D array in any order, or of a view of one."""
    return dense(dtype, 2).copy(layout="A")


def entry(kernel: Any, *signature: Any) -> Callable[..., Any]:
    """The kernel for these types alone. It checks none of them, so its caller must.

    Numba takes longer to recognise a dozen arrays than a model takes to judge a row.
    """
    compiled: Callable[..., Any] = kernel.compile(signature)
    return compiled


def on_stack(shape: tuple[int, ...], dtype: DTypeLike | None = None) -> Any:
    """A function that gives a kernel an empty array. With no `dtype`, it takes that of the array that it is shown."""

    def make(typing: Any, like: Any) -> Any:
        kind = like.copy(ndim=len(shape), layout="C") if dtype is None else dense(dtype, len(shape))

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            cell, array = context.get_data_type(kind.dtype), context.make_array(kind)(context, builder)
            size, data = context.get_abi_sizeof(cell), alloca_once(builder, cell, prod(shape))
            data.align = LINE
            steps = [size * prod(shape[axis + 1 :]) for axis in range(len(shape))]
            lengths, strides = ([context.get_constant(types.intp, n) for n in each] for each in (shape, steps))
            context.populate_array(array, data=data, shape=lengths, strides=strides, itemsize=size, meminfo=None)
            return array._getvalue()

        return kind(like), build

    return intrinsic(make)


def _copy(typing: Any, source: Any, out: Any) -> Any:
    """`out[:] = source`, for dense arrays of one dtype that lie apart. A compiled loop is slow to start on so few."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given, filled = (context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1))
        raw_memcpy(builder, filled.data, given.data, filled.nitems, filled.itemsize)
        return context.get_dummy_value()

    return types.void(source, out), build


copy = intrinsic(_copy)

"""SIMD for compiled code: sixteen float32 values in vector registers.

Numba vectorises a sum only under `fastmath`, and BLAS rounds a row differently in batches of different sizes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

SIMD_WIDTH = 16

_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
_ZEROS = ir.Constant(_VECTOR, [0.0] * SIMD_WIDTH)


class _Floats(types.Type):  # type: ignore[misc]
    pass


_FLOATS = _Floats("SimdFloats")
register_model(_Floats)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def repeated(builder: Any, value: Any, count: int = SIMD_WIDTH) -> Any:
    vector = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, _WORD(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_WORD, count), None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, shape, name), arguments)


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The address, alignment and mask for the arguments (array, at, count)."""
    array, at, count = arguments[:3]
    start = builder.gep(context.make_array(signature.args[0])(context, builder, array).data, [at])
    numbers = ir.Constant(ir.VectorType(_WORD, SIMD_WIDTH), list(range(SIMD_WIDTH)))
    mask = builder.icmp_signed("<", numbers, repeated(builder, builder.trunc(count, _WORD)))
    return builder.bitcast(start, _VECTOR.as_pointer()), _WORD(4), mask


def _zeros(typing: Any) -> Any:
    return _FLOATS(), lambda *_: _ZEROS


def _load(typing: Any, array: Any, at: Any, count: Any) -> Any:
    """Up to `count` values of a flat float32 array, from `at` on. The other elements are 0, and read no memory."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _place(context, builder, signature, arguments)
        return _call(builder, f"llvm.masked.load.v{SIMD_WIDTH}f32.p0", _VECTOR, *place, _ZEROS)

    return _FLOATS(array, types.intp, types.intp), build


def _store(typing: Any, array: Any, at: Any, count: Any, vector: Any, floor: Any) -> Any:
    """Write up to `count` elements from `at` on, each raised to `floor`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, least = arguments[3], repeated(builder, arguments[4])
        raised = builder.select(builder.fcmp_ordered("<", values, least), least, values)
        place = _place(context, builder, signature, arguments)
        _call(builder, f"llvm.masked.store.v{SIMD_WIDTH}f32.p0", ir.VoidType(), raised, *place)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, _FLOATS, types.float32), build


def _add_scaled(typing: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + vector * factor`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = repeated(builder, arguments[2])
        return _call(builder, f"llvm.fmuladd.v{SIMD_WIDTH}f32", _VECTOR, arguments[1], factors, arguments[0])

    return _FLOATS(_FLOATS, _FLOATS, types.float32), build


zeros, load, store, add_scaled = map(intrinsic, (_zeros, _load, _store, _add_scaled))

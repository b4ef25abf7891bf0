"""A row block is 64 rows that compiled code holds in vector registers, a column at a time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, for_range, get_item_pointer
from numba.extending import intrinsic, models, register_model

from wardwatch.jit import LINE, inlined, prefetch
from wardwatch.model.simd import repeated

BLOCK_ROWS = 64

_TILE = 8
_AHEAD = 48  # how many rows before its turn a row is fetched

_BYTES = ir.VectorType(ir.IntType(8), BLOCK_ROWS)
_ZEROS = ir.Constant(_BYTES, None)
_WORD = ir.IntType(32)


class _Places(types.Type):  # type: ignore[misc]
    """A byte for each row."""


_PLACES = _Places("Places")
register_model(_Places)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BYTES))


def _cell(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    return get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), index)


def _run(cell: Any, builder: Any) -> Any:
    """The address of a block's worth of values that begin at a cell."""
    return builder.bitcast(cell, ir.VectorType(cell.type.pointee, BLOCK_ROWS).as_pointer())


def _first_run(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return _run(context.make_array(kind)(context, builder, array).data, builder)


def _copy_apart(typing: Any, rows: Any, start: Any, column: Any, values: Any) -> Any:
    """`values[:_TILE] = rows[start : start + _TILE, column]`, for arrays of one dtype."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, out = (context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 3))
        first, down = _cell(context, builder, rows, *arguments[:3]), builder.extract_value(table.strides, 0)
        tile, address = ir.VectorType(first.type.pointee, _TILE), builder.bitcast(first, _BYTES.element.as_pointer())
        vector = ir.Constant(tile, None)
        for element in range(_TILE):
            value = builder.load(builder.bitcast(address, first.type), align=1)
            vector, address = builder.insert_element(vector, value, _WORD(element)), builder.gep(address, [down])
        builder.store(vector, builder.bitcast(out.data, tile.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(rows, types.intp, types.intp, values), build


def _copy_joined(typing: Any, rows: Any, start: Any, column: Any, values: Any) -> Any:
    """`values[:BLOCK_ROWS] = rows[start : start + BLOCK_ROWS, column]`, where those lie side by side."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run = builder.load(_run(_cell(context, builder, rows, *arguments[:3]), builder), align=1)
        builder.store(run, _first_run(context, builder, values, arguments[3]), align=1)
        return context.get_dummy_value()

    return types.void(rows, types.intp, types.intp, values), build


def _at_root(typing: Any) -> Any:
    return _PLACES(), lambda *_: _ZEROS


def _keep(typing: Any, array: Any, places: Any) -> Any:
    """Write places into an array of bytes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], _first_run(context, builder, array, arguments[0]), align=1)
        return context.get_dummy_value()

    return types.void(array, _PLACES), build


def _branch(typing: Any, before: Any, gaps: Any, values: Any, threshold: Any, place: Any, to: Any) -> Any:
    """The place `to` for each row whose byte in `before` is `place`, or `to + 1` if its value exceeds the threshold.

    Any other row gets 0, and so does one whose byte in `gaps` is 255.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip((before, gaps, values), arguments, strict=False)
        where, missing, tested = (builder.load(_first_run(context, builder, *each), align=1) for each in arrays)
        limit, here, first = (repeated(builder, value, BLOCK_ROWS) for value in arguments[3:])
        after = builder.add(first, builder.zext(builder.fcmp_ordered(">", tested, limit), _BYTES))
        return builder.select(builder.icmp_unsigned("==", builder.or_(where, missing), here), after, _ZEROS)

    return _PLACES(before, gaps, values, values.dtype, types.uint8, types.uint8), build


def _further(typing: Any, one: Any, other: Any) -> Any:
    """The greater of two places, for each row."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_unsigned(">", *arguments), *arguments)

    return _PLACES(_PLACES, _PLACES), build


def _add_by_place(typing: Any, totals: Any, places: Any, amounts: Any) -> Any:
    """`totals[:BLOCK_ROWS] += amounts[places]`, of float32 to float64. Each amount is offered to all rows at once."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = context.make_array(amounts)(context, builder, arguments[2])
        taken = alloca_once_value(builder, ir.Constant(ir.VectorType(ir.FloatType(), BLOCK_ROWS), None))
        with for_range(builder, builder.extract_value(table.shape, 0)) as loop:
            place = repeated(builder, builder.trunc(loop.index, _BYTES.element), BLOCK_ROWS)
            amount = repeated(builder, builder.load(builder.gep(table.data, [loop.index])), BLOCK_ROWS)
            is_here = builder.icmp_unsigned("==", arguments[1], place)
            builder.store(builder.select(is_here, amount, builder.load(taken)), taken)
        run = _first_run(context, builder, totals, arguments[0])
        widened = builder.fpext(builder.load(taken), run.type.pointee)
        builder.store(builder.fadd(builder.load(run, align=1), widened), run, align=1)
        return context.get_dummy_value()

    return types.void(totals, _PLACES, amounts), build


_copy_tile, _copy_block = map(intrinsic, (_copy_apart, _copy_joined))
at_root, keep, branch, further, add_by_place = map(intrinsic, (_at_root, _keep, _branch, _further, _add_by_place))


@inlined
def _prefetch_cell(rows: Any, row: int, column: int) -> None:
    prefetch(rows, row * rows.strides[0] + column * rows.strides[1])


@inlined
def copy_block(rows: Any, start: int, columns: Any, values: Any) -> None:
    """Copy these columns of the block at `start` to (columns, BLOCK_ROWS) `values`.

    The rows are read nearly in the order in which they lie, since only then does memory deliver them at full speed.
    """
    a_line = LINE // rows.itemsize
    if rows.strides[0] == rows.itemsize:
        for at in range(len(columns)):
            for row in range(start + 2 * BLOCK_ROWS, start + 3 * BLOCK_ROWS, a_line):
                _prefetch_cell(rows, row, columns[at])
            _copy_block(rows, start, columns[at], values[at])
        return
    # Wide rows are not worth fetching whole for the sake of a few columns.
    width = rows.shape[1] if rows.shape[1] <= 2 * a_line * len(columns) else 0
    for first in range(0, BLOCK_ROWS, _TILE):
        column = 0
        while column < width:
            for row in range(_TILE):
                _prefetch_cell(rows, start + first + _AHEAD + row, column)
            column += a_line
        for at in range(len(columns)):
            _copy_tile(rows, start + first, columns[at], values[at, first:])

"""Rows with equal inputs, within a table and across a split."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wardwatch.tables.table import LabelledTable
from wardwatch.training.audit.findings import Finding

_BLOCK = 16_384
_MIXERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))  # SplitMix64's


def row_keys(table: LabelledTable) -> NDArray[np.uint64]:
    """A hash of each row's inputs, equal for duplicates. NaN equals NaN, and -0 equals 0."""
    return keys_of(table.rows, table.inputs)


def keys_of(rows: NDArray[np.float64], columns: Sequence[int]) -> NDArray[np.uint64]:
    keys = np.ones(len(rows), np.uint64)
    for start in range(0, len(rows), _BLOCK):
        block = keys[start : start + _BLOCK]
        for column in columns:
            values = rows[start : start + _BLOCK, column].astype(np.float64) + 0.0
            values[np.isnan(values)] = np.nan
            block += values.view(np.uint64)
            for mixer in _MIXERS:
                block ^= block >> np.uint64(31)
                block *= mixer
    return keys


def across(table: LabelledTable, training: NDArray[np.intp], test: NDArray[np.intp]) -> list[Finding]:
    """Test rows that repeat a training row, and those that do so only under another label."""
    return repeats_across(row_keys(table), table.labels, training, test)


def repeats_across(
    keys: NDArray[np.uint64], labels: NDArray[np.int32], training: NDArray[np.intp], test: NDArray[np.intp]
) -> list[Finding]:
    labelled = keys + labels.astype(np.uint64)
    seen = is_among(keys[test], keys[training])
    contradicted = seen & ~is_among(labelled[test], labelled[training])
    return [
        *_counted("duplicates_across", seen, "test rows have the inputs of a training row"),
        *_counted("conflicts_across", contradicted, "test rows have inputs that training shows only with other labels"),
    ]


def repeats_within(keys: NDArray[np.uint64], labels: NDArray[np.int32]) -> list[Finding]:
    ranked = np.sort(keys)
    return [
        *_counted("duplicates", np.r_[False, ranked[1:] == ranked[:-1]], "rows repeat the inputs of an earlier row"),
        *_counted("conflicts", conflicting(keys, labels), "rows share their inputs with a row of another class"),
    ]


def conflicting(keys: NDArray[np.uint64], labels: NDArray[np.int32]) -> NDArray[np.bool_]:
    order = np.argsort(keys)
    ranked, classes = keys[order], labels[order]
    return is_among(keys, ranked[1:][(ranked[1:] == ranked[:-1]) & (classes[1:] != classes[:-1])])


def is_among(keys: NDArray[np.uint64], others: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """As np.isin, in a fraction of its memory."""
    ranked = np.sort(others)
    return np.asarray(np.searchsorted(ranked, keys, "right") > np.searchsorted(ranked, keys))


def _counted(kind: str, marked: NDArray[np.bool_], what: str) -> list[Finding]:
    evidence = f"{np.count_nonzero(marked):,} of {len(marked):,} {what}"
    return [Finding(kind, (), f"{evidence} ({marked.mean():.1%})", False)] if marked.any() else []

# Written by `wardwatch export`.
"""Print a prediction for each row of a comma-separated UTF-8 table with a header: python example.py < rows.csv"""

import csv
import io
import json
import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

GAPS = ("", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "--", "?", "\\n", "#div/0!", "#value!", "#num!")
# Where a spreadsheet would see the start of a formula, whichever separator it is set to.
BEFORE_FORMULA = re.compile(r'(^|[;|\t\r\n]|,(?! [-+]\d))(?=[\s"]*[-=+@])|^(?=[\t\r])')


def main() -> None:
    session = onnxruntime.InferenceSession(Path(__file__).with_name("wardwatch_model.onnx"))
    model = json.loads(session.get_modelmeta().custom_metadata_map["wardwatch"])
    rows, streams = read(model)
    predictions = np.empty(len(rows), object)
    for stream in streams:
        # A device starts from zeros. To go on with its later rows, pass the output `next_state` as `state`.
        state = {"state": np.zeros(model["state_size"], np.float32)} if model["state_size"] else {}
        predictions[stream] = session.run(["prediction"], {"rows": rows[stream], **state})[0]
    for name in predictions:
        name = name if re.fullmatch(r"[-+]\d+(\.\d+)?", name) else BEFORE_FORMULA.sub(r"\1'", name)
        print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name))


def read(model: dict[str, Any]) -> tuple[Any, list[list[int]]]:
    """The rows as numbers, and the positions of each device's rows in order of time."""
    source = Path(sys.argv[1]).open("rb") if sys.argv[1:] else sys.stdin.buffer  # noqa: SIM115
    with io.TextIOWrapper(source, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file)
        lines = (cells for line in reader if any(cells := [unicodedata.normalize("NFKC", c).strip() for c in line]))
        header = next(lines, [])
        inputs = [(place(one["name"], header), parser(one["categories"])) for one in model["inputs"]]
        time, device = (place(model[key], header) if model[key] else None for key in ("time", "device"))
        rows, moment, words = [], -math.inf, Counter[int]()
        streams: dict[str, list[tuple[float, int]]] = {}
        for cells in (cells for cells in lines if cells != header):
            try:
                if len(cells) != len(header):
                    raise ValueError(f"there are {len(cells)} cells, and the header has {len(header)}")
                values = [parse(cells[at]) for at, parse in inputs]
                moment = seconds(cells[time]) if time is not None and cells[time] else moment
            except ValueError as error:
                raise ValueError(f"line {reader.line_num}: {error}") from error
            rows.append(np.array(values, np.float64))  # None becomes NaN
            words.update(column for column, value in enumerate(values) if value is None)
            whose = "" if device is None else spelled(cells[device]).lower()
            streams.setdefault(whose, []).append((moment, len(rows) - 1))
    table = np.array(rows)
    for column, count in words.items():
        name = model["inputs"][column]["name"]
        if count > 3 and count > np.count_nonzero(~np.isnan(table[:, column])):
            raise ValueError(f"most cells of the column {name!r} are not numbers")
        print(f"cells of the column {name!r} that are not numbers count as empty ({count})", file=sys.stderr)
    return table, [[at for _, at in sorted(stream)] for stream in streams.values()]


def place(name: str, header: list[str]) -> int:
    """The column of this name, or else the only one that differs just in case, spaces or punctuation."""
    folded = [re.sub(r"[\W_]", "", text.casefold()) or text for text in (*header, name)]
    found = [at for at, text in enumerate(header) if text == name]
    found = found or [at for at in range(len(header)) if folded[at] == folded[-1]]
    if len(found) != 1:
        raise ValueError(f"the table has {'more than one' if found else 'no'} column {name!r}")
    return found[0]


def parser(categories: list[str]) -> Callable[[str], float | None]:
    """What turns a cell into an input. An unknown category is missing."""
    exact = {category: float(at) for at, category in enumerate(categories)}
    lower = {category.lower(): at for category, at in exact.items()}
    lower = lower if len(lower) == len(exact) else {}
    return (lambda cell: exact.get(text := spelled(cell), lower.get(text.lower(), math.nan))) if categories else number


def number(cell: str) -> float | None:
    """NaN for a gap, and None for any other word."""
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        if re.fullmatch(r"[-+\u2212']*(\u221e|[\d.,' \u2019]*\d([eE][-+]?\d+)?)", cell):
            raise ValueError(f"write {cell!r} as a plain number, with a decimal point and no grouping") from None
        return math.nan if cell.lower() in GAPS else None


def spelled(cell: str) -> str:
    """As categories, 80, 080 and 80.0 are one, and NaN is none."""
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", cell, re.IGNORECASE) or abs(float(cell)) >= 2**53:
        return cell
    return "" if math.isnan(float(cell)) else repr(float(cell)).removesuffix(".0")


def seconds(cell: str) -> float:
    if re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", cell):
        return float(cell)
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise ValueError(f"{cell!r} is not a time; write seconds, or the form 2025-03-01 14:30:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, csv.Error) as fault:
        print(f"{sys.argv[1] if sys.argv[1:] else 'standard input'}: {fault}", file=sys.stderr)
        sys.exit(2)

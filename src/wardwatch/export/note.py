"""The note that goes with each export: its inputs, their units, and its classes."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace

from wardwatch.export.parts import Parts
from wardwatch.model.detector import Feature
from wardwatch.tables.meanings import meaning
from wardwatch.writing import printable

_WIDTH = 110


def note(parts: Parts, usage: str) -> bytes:
    """Plain text. `usage` tells how this runtime is given a row, and is copied as it is."""
    sections = {
        "Use": usage.strip("\n"),
        "Inputs": "\n".join(_inputs(parts)),
        "Classes": "\n".join(
            f"{at:>4}  {_quoted(name)}{'  benign' * (at == 0)}" for at, name in enumerate(parts.classes)
        ),
        "Order of the rows": textwrap.fill(_order(parts), _WIDTH),
    }
    return "\n".join(f"{title}\n{'-' * len(title)}\n\n{text}\n" for title, text in sections.items()).encode()


def described(parts: Parts) -> Iterator[Feature]:
    """The features, with the units and meanings that a known data set gives them."""
    for feature in parts.features:
        unit, wording = meaning(parts.layout, feature.name)
        yield replace(feature, unit=feature.unit or unit, wording=feature.wording or wording)


def _inputs(parts: Parts) -> Iterator[str]:
    gaps = "A missing or infinite value is replaced by the fill shown." if parts.fill else ""
    yield textwrap.fill(
        "A row holds these values in this order, unscaled. A missing value is NaN. A nominal input holds the number "
        f"of its category, or NaN for a category that is not listed. {gaps}",
        _WIDTH,
    )
    yield ""
    for at, feature in enumerate(described(parts)):
        unit = "nominal" if feature.categories else feature.unit or "unit as in the training table"
        fill = f"; fill {parts.fill[at]:.9g}" if parts.fill else ""
        yield f"{at:>4}  {_quoted(feature.name)}  [{printable(unit)}{fill}]  {printable(feature.wording)}".rstrip()
        yield from (f"{number:>10} = {_quoted(name)}" for number, name in enumerate(feature.categories))


def _order(parts: Parts) -> str:
    if not parts.keeps_history:
        return "Each row is judged alone, so rows may come in any order."
    order = f"in order of {_quoted(parts.time)}" if parts.time else "in the order in which they happened"
    whose = f"each value of {_quoted(parts.device)} was a device" if parts.device else "all rows were one device's"
    return f"The model remembers a device's rows. Keep one state for each, and give rows {order}. In training, {whose}."


def _quoted(name: str) -> str:
    return '"' + printable(name.replace("\\", "\\\\").replace('"', '\\"')) + '"'

"""A table as LaTeX, to be `\\input` in a paper."""

import re
import unicodedata
from collections.abc import Iterator

from wardwatch.evaluation.report.document import Table
from wardwatch.output import printable

_PAGE = 45  # rows in one float, which cannot break across pages
_PROSE = 40  # characters, past which a column wraps
_SPECIALS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*`"},  # `\\` would read the first two as its own
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_ALSO_KNOWN = "ĐđıŁłŒœ\N{EN DASH}\N{EM DASH}“”…"


def latex_of(table: Table) -> str:
    return "\n".join(_lines(table)) + "\n"


def _lines(table: Table) -> Iterator[str]:
    texts, numeric = table.texts(), table.numeric()
    layout = "".join(
        "r" if is_numeric else r"p{0.5\linewidth}" if any(len(row[at][0]) > _PROSE for row in texts) else "l"
        for at, is_numeric in enumerate(numeric)
    )
    yield r"% Needs \usepackage[T1]{fontenc} and \usepackage{booktabs,graphicx}."
    for start in range(0, max(len(texts), 1), _PAGE):
        yield r"\begin{table}[htbp]\centering\footnotesize"
        yield rf"\caption{{{_escaped(table.title)}{' (continued)' if start else ''}}}"
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield rf"\begin{{tabular}}{{{layout}}}\toprule"
        yield " & ".join(map(_escaped, table.columns)) + r" \\ \midrule"
        for row in texts[start : start + _PAGE]:
            yield " & ".join(_cell(*cell, is_numeric) for cell, is_numeric in zip(row, numeric, strict=True)) + r" \\"
        yield r"\bottomrule\end{tabular}}"
        if table.note:
            yield rf"\par\smallskip{{{_escaped(table.note)}}}"
        yield r"\end{table}"


def _cell(value: str, interval: str, is_numeric: bool) -> str:
    text = _escaped(value) + (rf" {{\scriptsize {interval}}}" if interval else "")
    return re.sub(r"(?<!e)-", "$-$", text) if is_numeric else text


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(map(_character, printable(text))))


def _character(character: str) -> str:
    """pdfLaTeX stops at a character that it has no glyph for, so those are given by number."""
    is_accented = character < "\u0180" and len(unicodedata.normalize("NFD", character)) > 1
    if character < "\u0100" or is_accented or character in _ALSO_KNOWN:
        return _SPECIALS.get(character, character)
    return f"(U+{ord(character):04X})"

"""example.c: the tables by which it reads cells as `wardwatch.tables` does, and then its code."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping

from wardwatch.export.c.syntax import defines, encoded, listing, string, template
from wardwatch.export.parts import Parts
from wardwatch.tables.cells import EXACT, GAPS
from wardwatch.tables.header import MAX_COLUMNS
from wardwatch.writing import for_spreadsheet, printable

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_IN_NUMBERS = " 0123456789+-.,\u2212"
_BEYOND_ASCII = [chr(code) for code in range(0x80, 0x10000)]
_END_OF_CYRILLIC = "\u0530"


def program(parts: Parts) -> str:
    spellings = [
        f"{{{at}, {str(is_lowered).lower()}, {string(text)}, {number}}}"
        for at, is_lowered, text, number in sorted(_spellings(parts), key=lambda one: (*one[:2], encoded(one[2])))
    ]
    plain, lower = _forms(parts)
    time = string(parts.time) if parts.time else "NULL"
    data = (
        defines(MAX_COLUMNS=MAX_COLUMNS, EXACT=EXACT, SPELLINGS=len(spellings), HAS_DEVICES=bool(parts.device)),
        f"static const char *time_name = {time}, *device_name = {string(parts.device or '')};\n",
        listing("static const char *const gaps[]", map(string, GAPS)),
        listing(
            "static const char *const printed_classes[]",
            (string(printable(for_spreadsheet(name))) for name in parts.classes),
        ),
        listing("static const spelling spellings[]", spellings or ['{0, false, "", 0}']),
        _replacements("plain_forms", plain),
        _replacements("lower_forms", lower),
    )
    code = (template(f"example/{name}.c") for name in ("text", "rows", "values", "devices", "main"))
    return "\n".join((template("example/opening.c"), "".join(data), *code))


def _spellings(parts: Parts) -> Iterator[tuple[int, bool, str, int]]:
    for at, feature in enumerate(parts.features):
        texts = [_as_read(category) for category in feature.categories]
        yield from ((at, False, text, number) for number, text in enumerate(texts))
        if len({text.lower() for text in texts}) == len(texts):
            yield from ((at, True, text.lower(), number) for number, text in enumerate(texts))


def _as_read(category: str) -> str:
    """As the example's `text_at` spells it."""
    is_number = _NUMBER.fullmatch(category) and not EXACT <= abs(float(category)) < math.inf
    return f"{float(category):.17g}" if is_number else category


def _forms(parts: Parts) -> tuple[dict[str, str], dict[str, str]]:
    """As much of Unicode's normal form NFKC, and of its lower case, as this model's names can need."""
    names = "".join(name for feature in parts.features for name in (feature.name, *feature.categories))
    names += (parts.time or "") + (parts.device or "")
    letters = set(names + names.lower() + names.upper() + _IN_NUMBERS)
    if parts.device:  # whose names are not known
        letters |= {letter for letter in _BEYOND_ASCII if letter < _END_OF_CYRILLIC and letter.isalpha()}
    plain = {letter: " " if letter.isspace() else unicodedata.normalize("NFKC", letter) for letter in _BEYOND_ASCII}
    plain = {form: usual for form, usual in plain.items() if form in letters or letters.issuperset(usual)}
    plain |= {unicodedata.normalize("NFD", letter): unicodedata.normalize("NFKC", letter) for letter in letters}
    return plain, {letter: letter.lower() for letter in letters if not letter.isascii()}


def _replacements(name: str, forms: Mapping[str, str]) -> str:
    """The first that fits is taken, so the longest come first."""
    changed = sorted((form for form in forms if forms[form] != form), key=lambda form: (-len(form), form))
    pairs = [f"{{{string(form)}, {string(forms[form])}}}" for form in changed]
    return listing(f"static const replacement {name}[]", [*pairs, "{NULL, NULL}"])

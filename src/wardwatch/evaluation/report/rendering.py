"""From a figure to the bytes of a picture. The same figure gives the same bytes."""

import io
import warnings
from typing import Any, Literal

from wardwatch.evaluation.report.document import Figure

Kind = Literal["svg", "png", "pdf"]

# The page's style sheet finds these two by their values, to change them in the dark.
INK, GRID = "#1f2328", "#dfe3e8"

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "savefig.dpi": 200,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlesize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "grid.color": GRID,
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
}
_UNDATED: dict[Kind, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
}


def render(figure: Figure, *kinds: Kind, salt: str = "") -> list[bytes]:
    """`salt` keeps the ids in one SVG apart from those in another on the same page."""
    from matplotlib import style
    from matplotlib.figure import Figure as Canvas

    with style.context(["default", _STYLE, {"svg.hashsalt": salt}]), warnings.catch_warnings():
        # A browser sets an SVG's text in its own fonts. PNG and PDF show a box for such a glyph.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        canvas = Canvas(layout="constrained")
        figure.draw(canvas)
        pictures = []
        for kind in kinds:
            picture = io.BytesIO()
            canvas.savefig(picture, format=kind, metadata=_UNDATED[kind], transparent=kind == "svg")
            pictures.append(picture.getvalue())
    return pictures

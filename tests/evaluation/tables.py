"""Small made-up tables for the bench's tests."""

import numpy as np
import polars as pl


def shuffled(rows=400, seed=0, classes=("benign", "flood", "scan")):
    random = np.random.default_rng(seed)
    labels = random.integers(len(classes), size=rows)
    signal = labels + random.normal(0, 0.5, rows)
    return pl.DataFrame(
        {
            "signal": np.where(random.random(rows) < 0.02, np.nan, signal),
            "noise": random.normal(size=rows),
            "service": random.choice(["mqtt", "hl7", "dicom"], rows),
            "label": np.array(classes)[labels],
        }
    )


def stream(rows=1200, seed=0):
    """Attacks of ten rows, of which only the first two show."""
    random = np.random.default_rng(seed)
    is_attack, shows = np.zeros(rows, bool), np.zeros(rows, bool)
    for start in np.arange(10, rows - 40, 40) + random.integers(20, size=len(np.arange(10, rows - 40, 40))):
        is_attack[start : start + 10] = shows[start : start + 2] = True
    return pl.DataFrame(
        {
            "when": np.arange(rows) * 2.0,
            "signal": 5 * shows + random.normal(0, 0.5, rows),
            "noise": random.normal(size=rows),
            "label": np.where(is_attack, "attack", "benign"),
        }
    )

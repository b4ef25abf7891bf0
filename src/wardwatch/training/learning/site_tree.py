"""A tree that tells a site's few attacks from the shipped benign rows. It sees none of the shipped attacks."""

import numpy as np
from numpy.typing import NDArray

from wardwatch.model.tree import Tree
from wardwatch.training.examples import ROWS_AN_ATTACK, View
from wardwatch.training.fitting import ATTACK_WEIGHT, BENIGN_WEIGHT, OWN_WEIGHT, Weighted, fit_tree

FULL_WEIGHT = 20
"""More attacks than this share the weight of this many, or thousands would outweigh all that is benign."""
WEAKER, WEAKER_WEIGHT = (0.7, 0.5, 0.35, 0.25), 0.25
MOST_OVERRULED = 10


def fit_site_tree(view: View, attacks: NDArray[np.float32], benign: NDArray[np.float32], novel: int) -> Tree | None:
    """Rows hold the view's columns. `novel` counts the family's attacks if the base knows none, and is otherwise 0.

    Twenty attacks show only some kinds of a family, and at some strengths. So a new family also gets weaker copies of
    them, and in each column a few rows that just exceed the highest benign ones: one for each attack.
    """
    each = ATTACK_WEIGHT * OWN_WEIGHT / ROWS_AN_ATTACK * FULL_WEIGHT / max(FULL_WEIGHT, len(attacks) / ROWS_AN_ATTACK)
    idle: NDArray[np.float32] = np.zeros((2, benign.shape[1]), np.float32)
    groups = [(benign, BENIGN_WEIGHT), (idle, BENIGN_WEIGHT), (attacks, each)]
    if novel:
        groups += [(attacks * share, each * WEAKER_WEIGHT) for share in WEAKER]
        highest = -np.sort(-benign, axis=0)[: min(MOST_OVERRULED, novel)]  # missing values sort last
        groups += [(np.diag(row * 1.01 + 0.5)[~np.isnan(row)], 2 * BENIGN_WEIGHT) for row in highest]
    sizes = [len(rows) for rows, _ in groups]
    labels = np.repeat(np.arange(len(groups)) >= 2, sizes).astype(np.int64)
    rows, weights = np.concatenate([rows for rows, _ in groups]), np.repeat([weight for _, weight in groups], sizes)
    return fit_tree(view, Weighted(rows.astype(np.float32), labels, weights)) if labels.any() else None

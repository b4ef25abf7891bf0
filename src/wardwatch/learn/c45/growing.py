"""Growing the unpruned tree, depth first and without recursion.

The nodes that wait to be split form a stack, and so do their cases and sorted entries: each has the places `start`
to `stop` of both. A split shares its places out among its branches, and takes more only for copies of the cases that
lack its value. The largest branch comes first, and is grown last.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardwatch.jit import inlined, kernel, step
from wardwatch.learn.c45.counting import Bins, empty_bins, fill_bins
from wardwatch.learn.c45.prefetch import fetch_ahead
from wardwatch.learn.c45.records import CASE, NODE, TOLERANCE, Records, apart, tally, weight_and_errors
from wardwatch.learn.c45.sorting import UNKNOWN, Columns
from wardwatch.learn.c45.splits import NO_COLUMN, Search, best_column, make_offer, threshold

NEVER = 2**62
# Python gets control back after about this many cells, so that an interrupt is heard.
_CELLS_A_TURN = 50_000_000

# Where a case goes: its branch (UNKNOWN for all of them) and its number among the cases that go the same way.
_MOVE = np.dtype([("branch", np.uint32), ("case", np.uint32)], align=True)
_PROGRESS = np.dtype([(name, np.int64) for name in ("nodes", "height", "room", "split", "largest")], align=True)


class Growth(NamedTuple):
    progress: Records  # (1,) the nodes made, the stack's height, and the last split's places, node and largest branch
    nodes: Records
    stack: NDArray[np.int64]
    cases: Records  # (places,)
    entries: Records  # (sorted columns + threads, places), flat; each thread has a spare line
    spent: NDArray[np.int64]  # (columns,) a column cannot split the nodes at this height of the stack or above
    moves: Records  # (rows,)
    spare: Records  # (rows,) cases
    heads: NDArray[np.uint64]  # (branches,) the place of each branch's next entry
    share: int = 0  # of the columns, for a thread that works on a node with others
    shares: int = 1


def new_growth(columns: Columns, cases: Records, entries: Records, spent: NDArray[np.int64]) -> Growth:
    """With the root waiting."""
    growth = Growth(
        progress=apart(1, _PROGRESS),
        nodes=np.zeros(1024, NODE),
        stack=np.zeros(1024, np.int64),
        cases=cases,
        entries=entries.ravel(),
        spent=spent,
        moves=np.empty(len(cases), _MOVE),
        spare=np.empty(len(cases), CASE),
        heads=apart(max(2, int(columns.categories.max())), np.uint64),
    )
    growth.progress["nodes"] = growth.progress["height"] = 1
    growth.nodes[0]["stop"] = len(cases)
    return growth


@kernel
def settle(growth: Growth, search: Search, columns: Columns, bins: Bins, floor: int) -> None:
    """Settle waiting nodes until `floor` are left, the arrays are too small, or the turn is over."""
    progress = growth.progress[0]
    cells = 0
    while progress["height"] > floor and cells < _CELLS_A_TURN:
        if progress["nodes"] + len(growth.heads) > len(growth.nodes) or progress["room"] > len(growth.cases):
            return
        node = growth.nodes[growth.stack[progress["height"] - 1]]
        cells += (node["stop"] - node["start"]) * len(growth.spent)
        offer(growth, search, columns, bins)
        if split(growth, search, columns):
            partition(growth, columns)


@kernel
def offer(growth: Growth, search: Search, columns: Columns, bins: Bins) -> None:
    """Fill in the offers of this share of the columns for the node on top of the stack."""
    height = growth.progress[0]["height"]
    node = growth.nodes[growth.stack[height - 1]]
    cases = growth.cases[node["start"] : node["stop"]]
    tally(cases, search.counts)
    weight, errors = weight_and_errors(search.counts)
    for column in range(len(growth.spent)):
        if _is_own(growth, columns, column):
            search.offers[column]["valid"] = False
            if height < growth.spent[column]:
                growth.spent[column] = NEVER
    if errors < TOLERANCE or weight < 2 * search.min_leaf - TOLERANCE:
        return
    labels = bins.labels[: _count(growth, search, columns, bins, cases)]
    for column in range(len(growth.spent)):
        if not _is_open(growth, columns, column):
            continue
        if columns.is_coded[column]:
            entries, named = bins.entries[: empty_bins(bins, columns.places[column], labels)], bins.cases
        else:
            first = columns.places[column] * len(growth.cases)
            entries, named = growth.entries[first + node["start"] : first + node["stop"]], cases
        if not make_offer(search, columns, column, entries, named, weight):
            growth.spent[column] = height


@kernel
def split(growth: Growth, search: Search, columns: Columns) -> bool:
    """Put the top node's children in its place on the stack, and return whether there are any to `partition`.

    If they need more room than there is, the node stays.
    """
    progress = growth.progress[0]
    progress["split"] = growth.stack[progress["height"] - 1]
    node, column = growth.nodes[progress["split"]], best_column(search)
    node["errors"] = weight_and_errors(search.counts)[1]
    if column == NO_COLUMN:
        progress["height"] -= 1
        return False
    node["column"], node["threshold"] = column, threshold(search, columns, column)
    node["first_child"], node["branches"] = progress["nodes"], columns.categories[column] or 2
    children = growth.nodes[node["first_child"] : node["first_child"] + node["branches"]]
    _look_up(growth, columns, node)
    unknown = _line_up(growth, node, children, search.offers[column]["below"])
    progress["largest"], progress["room"] = _place(node, children, unknown)
    if progress["room"] > len(growth.cases):
        return False
    progress["nodes"] += len(children)
    growth.stack[progress["height"] - 1] = node["first_child"] + progress["largest"]
    for branch in range(len(children)):
        if branch != progress["largest"] and children[branch]["known"]:
            growth.stack[progress["height"]] = node["first_child"] + branch
            progress["height"] += 1
    return True


@kernel
def partition(growth: Growth, columns: Columns) -> None:
    """Hand this share of the last split's entries down to its children. The cases go with the first share."""
    progress = growth.progress[0]
    node = growth.nodes[progress["split"]]
    children = growth.nodes[node["first_child"] : node["first_child"] + node["branches"]]
    if growth.share == 0:
        _hand_down_cases(growth, node, children)
    for column in range(len(growth.spent)):
        if not columns.is_coded[column] and _is_open(growth, columns, column):
            _hand_down_entries(growth, columns.places[column], node, children, progress["largest"])


@inlined
def _is_own(growth: Growth, columns: Columns, column: int) -> bool:
    return growth.shares == 1 or bool(columns.places[column] % growth.shares == growth.share)


@inlined
def _is_open(growth: Growth, columns: Columns, column: int) -> bool:
    return _is_own(growth, columns, column) and bool(growth.spent[column] == NEVER)


@step
def _count(growth: Growth, search: Search, columns: Columns, bins: Bins, cases: Records) -> int:
    """Fill the bins of the share's coded columns that are not spent, list the cases' classes, and return how many."""
    counted = labels = 0
    for column in range(len(growth.spent)):
        if columns.is_coded[column] and _is_open(growth, columns, column):
            place = columns.places[column]
            bins.counted[counted]["place"], bins.counted[counted]["first"] = place, bins.firsts[place]
            counted += 1
    if counted:
        fill_bins(bins, columns.codes, bins.counted[:counted], cases)
    for label in range(len(search.counts)):
        bins.labels[labels] = label
        labels += search.counts[label] > 0
    return labels


@step
def _look_up(growth: Growth, columns: Columns, node: Any) -> None:
    """Put each case's level in the split's column where its branch will be."""
    column, moves = node["column"], growth.moves
    place, levels = columns.places[column], columns.levels[column]
    if columns.is_coded[column]:
        for i, case in enumerate(growth.cases[node["start"] : node["stop"]]):
            level = columns.codes[case["row"], place]
            moves[i]["branch"] = UNKNOWN if level == levels else level
        return
    first = place * len(growth.cases)
    for entry in growth.entries[first + node["start"] : first + node["stop"]]:
        moves[entry["case"]]["branch"] = entry["level"]


@step
def _line_up(growth: Growth, node: Any, children: Any, cut: int) -> int:
    """Give each case its move, and each child its count and share. Return how many cases lack the value."""
    for child in children:
        child["known"] = child["branches"] = 0
        child["share"] = child["errors"] = 0.0
    known_weight, unknown = 0.0, 0
    for i, case in enumerate(growth.cases[node["start"] : node["stop"]]):
        growth.spare[i], move = case, growth.moves[i]
        if move["branch"] == UNKNOWN:
            move["case"] = unknown
            unknown += 1
            continue
        if not np.isnan(node["threshold"]):
            move["branch"] = move["branch"] > cut
        child = children[move["branch"]]
        move["case"] = child["known"]
        child["known"] += 1
        child["share"] += case["weight"]
        known_weight += case["weight"]
    for child in children:
        child["share"] /= known_weight
    return unknown


@step
def _place(node: Any, children: Any, unknown: int) -> tuple[int, int]:
    """Give the children their places. Return the largest, which has the first, and the end of the last."""
    largest = 0
    for branch in range(len(children)):
        if children[branch]["known"] > children[largest]["known"]:
            largest = branch
    end = node["start"] + children[largest]["known"] + unknown
    for branch in range(len(children)):
        child = children[branch]
        child["start"] = node["start"] if branch == largest else end
        child["stop"] = child["start"] + (child["known"] + unknown if child["known"] else 0)
        end = max(end, child["stop"])
    return largest, end


@step
def _hand_down_cases(growth: Growth, node: Any, children: Any) -> None:
    for i in range(node["stop"] - node["start"]):
        case, move = growth.spare[i], growth.moves[i]
        if move["branch"] != UNKNOWN:
            growth.cases[children[move["branch"]]["start"] + move["case"]] = case
            continue
        for child in children:
            if child["known"]:
                place = child["start"] + child["known"] + move["case"]
                growth.cases[place] = case
                growth.cases[place]["weight"] *= child["share"]


@step
def _hand_down_entries(growth: Growth, place: int, node: Any, children: Any, largest: int) -> None:
    """Partition one column's entries among the children, in order.

    The largest child never overtakes the reading. The others would, so theirs go by way of the spare places.
    """
    entries = growth.entries
    first, spare = place * len(growth.cases), len(entries) - (growth.share + 1) * len(growth.cases)
    others = children[largest]["stop"]
    for branch in range(len(children)):
        growth.heads[branch] = children[branch]["start"] + (first if branch == largest else spare - others)
    own = entries[first + node["start"] : first + node["stop"]]
    for i in range(len(own)):
        fetch_ahead(growth.moves, own, i)
        level, move = own[i]["level"], growth.moves[own[i]["case"]]
        if move["branch"] != UNKNOWN:
            _append(entries, growth.heads, move["branch"], move["case"], level)
            continue
        for branch in range(len(children)):
            if children[branch]["known"]:
                _append(entries, growth.heads, branch, children[branch]["known"] + move["case"], level)
    moved, home = entries[spare : spare + growth.progress[0]["room"] - others], entries[first + others :]
    for i in range(len(moved)):
        home[i]["case"], home[i]["level"] = moved[i]["case"], moved[i]["level"]


@inlined
def _append(entries: Any, heads: NDArray[np.uint64], branch: int, case: int, level: int) -> None:
    head = heads[branch]
    heads[branch] = head + np.uint64(1)
    entries[head]["case"], entries[head]["level"] = case, level

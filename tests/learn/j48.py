"""Weka's J48, run as a program, and the tables on which it is compared."""

import csv
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

JAR = Path("/usr/share/java/weka.jar")
EXAMPLES = Path("/usr/share/doc/weka/examples")

_LINE = re.compile(r"((?:\|   )*)(.+?) (<=|>|=) (.+?)(?:: (.+) \(([\d.]+)(?:/([\d.]+))?\))?")


class Branch(NamedTuple):
    """One line of a printed tree. The last three fields are set where it ends in a leaf."""

    depth: int
    column: str
    operator: str
    value: str | float
    label: str | None = None
    weight: float = 0.0
    errors: float = 0.0


def read_arff(path):
    """The attributes and the class, the nominal ones with their declared values in the declared order."""
    lines = [line.strip().replace("\t", " ") for line in path.read_text().splitlines()]
    lines = [line for line in lines if line and not line.startswith("%")]
    start = [line.lower() for line in lines].index("@data")
    attributes = [re.fullmatch(r"\S+ +('[^']*'|\S+) *(.*)", line).groups() for line in lines[1:start]]
    frame = {}
    for (name, kind), cells in zip(attributes, zip(*map(_fields, lines[start + 1 :]), strict=True), strict=True):
        known = [None if cell == "?" else cell for cell in cells]
        nominal = kind.startswith("{")
        frame[name.strip("'")] = pd.Categorical(known, _fields(kind.strip("{}"))) if nominal else np.array(known, float)
    table = pd.DataFrame(frame)
    return table.iloc[:, :-1], table.iloc[:, -1]


def _fields(line):
    return [field.strip() for field in next(csv.reader([line], quotechar="'", skipinitialspace=True))]


def write_arff(path, X, y, weights=None):
    """Nominal columns and `y` must be categorical. Their values are written as their numbers."""
    table = X.assign(label=y)
    header, columns = ["@relation table"], []
    for name, column in table.items():
        if column.dtype == "category":
            header.append(f"@attribute '{name}' {{{','.join(map(str, range(len(column.cat.categories))))}}}")
            columns.append(["?" if code < 0 else str(code) for code in column.cat.codes])
        else:
            header.append(f"@attribute '{name}' numeric")
            columns.append([repr(cell).replace("nan", "?").replace("inf", "Infinity") for cell in column.tolist()])
    if weights is not None:
        columns.append([f"{{{weight}}}" for weight in weights])
    path.write_text("\n".join([*header, "@data", *map(",".join, zip(*columns, strict=True))]) + "\n")
    return path


def _run(*options):
    command = ["java", "-Xmx2g", "-XX:+UseSerialGC", "-cp", JAR, "weka.classifiers.trees.J48", *options]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def j48_tree(train, *options):
    printed = _run("-t", train, "-no-cv", "-v", *options).partition("------------------\n")[2]
    branches = []
    for line in printed.partition("Number of Leaves")[0].strip().splitlines():
        bars, column, operator, value, label, weight, errors = _LINE.fullmatch(line).groups()
        value = value if operator == "=" else float(value)
        branches.append(Branch(len(bars) // 4, column, operator, value, label, float(weight or 0), float(errors or 0)))
    return branches


def our_tree(classifier, node=0, depth=0):
    tree, branches = classifier.tree_, []
    for branch, child in enumerate(tree.children(node)):
        column, operator, value, _ = tree.condition(node, branch)
        feature, counts = classifier.features_[column], tree.counts[child]
        if feature.categories:
            operator, value = "=", feature.categories[branch]
        leaf = (tree.classes[tree.answers[child].argmax()], counts.sum(), counts.sum() - counts.max())
        branches.append(Branch(depth, feature.name, operator, value, *(() if tree.branches[child] else leaf)))
        branches += our_tree(classifier, child, depth + 1)
    return branches


def held_out_predictions(classifier, X, y, folder):
    """Fit both on a random 80% of the rows. Return our labels for the rest, J48's, and the true ones."""
    held = np.random.default_rng(0).permutation(len(y)) < len(y) // 5
    train, test = (
        write_arff(folder / "train.arff", X[~held], y[~held]),
        write_arff(folder / "test.arff", X[held], y[held]),
    )
    theirs = re.findall(r"^ *\d+ +\d+:\S+ +(\d+):", _run("-t", train, "-T", test, "-p", "0"), re.MULTILINE)
    ours = classifier.fit(X[~held], y[~held]).predict(X[held])
    return ours, y.cat.categories.to_numpy()[np.array(theirs, int) - 1], y[held].to_numpy()


def wustl(data):
    """WUSTL-EHMS-2020 without its addresses, source port, row counter and second label."""
    table = pd.read_csv(next((data / "wustl-ehms-2020").glob("*.csv*")), low_memory=False)
    X = table.drop(
        columns=["SrcAddr", "DstAddr", "SrcMac", "DstMac", "Sport", "Packet_num", "Attack Category", "Label"]
    )
    return X.astype({"Dir": "category", "Flgs": "category"}), table["Label"].astype("category")


def ciciomt(data):
    """The 39-column sample of CICIoMT2024, with the numbered files of one attack as one of 19 classes."""
    table = pd.read_csv(data / "ciciomt2024" / "39-features-sample.csv.gz")
    labels = table.pop("attack_type").str.replace(r"^WiFi_and_MQTT_test_|\d*_test.pcap$", "", regex=True)
    return table, labels.astype("category")

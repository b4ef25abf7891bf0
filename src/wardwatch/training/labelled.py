"""A capture or a flow log with its attacks, from the labels file beside it or from a log's own labels."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wardwatch.detections import FAMILIES, Family
from wardwatch.errors import InputError
from wardwatch.traffic.features import RECEIVER, SCHEMA
from wardwatch.traffic.labels import Attack, labels_path, read_labels
from wardwatch.traffic.logs import LOG_SCHEMA
from wardwatch.traffic.logs.opening import is_flow_log
from wardwatch.traffic.source import Source
from wardwatch.writing import printable

log = logging.getLogger(__name__)


class Labelled(NamedTuple):
    traffic: Path | Source
    attacks: list[Attack]
    unsure: Counter[str]
    """The flows that are left out, by their label."""


def schema_of(paths: Sequence[Path]) -> str:
    logs = [path for path in paths if is_flow_log(path)]
    if logs and len(logs) < len(paths):
        capture = next(path for path in paths if path not in logs)
        raise InputError(f"{logs[0]}: a flow log and a capture such as {capture.name} need different models")
    return LOG_SCHEMA if logs else SCHEMA


def labels_file(path: Path) -> Path:
    """conn.log has its labels in conn.log.labels.csv or conn.labels.csv, or failing those in itself."""
    if not is_flow_log(path):
        return labels_path(path)
    short = path.with_name(re.sub(r"(\.(log|json|labeled))*(\.gz)?$", "", path.name, count=1) + ".labels.csv")
    return next((file for file in (labels_path(path), short) if file.exists()), path)


def read_labelled(path: Path) -> Labelled:
    if (file := labels_file(path)) != path:
        return Labelled(path, read_labels(file, FAMILIES), Counter())

    from wardwatch.traffic.logs.labels import LogLabel, labelled_attacks
    from wardwatch.traffic.logs.log import FlowLog

    known = [LogLabel(one.name, one.log_label, _by_victim(one)) for one in FAMILIES.values() if one.log_label]
    known.sort(key=lambda one: one.by_victim)  # a label that names what one sender did says more: "slow DoS", not "DoS"
    if (found := labelled_attacks(FlowLog(path).flows(), known)) is None:
        raise InputError(f"{path}: its flows have no labels, and there is no {labels_path(path).name} beside it")
    return Labelled(FlowLog(path, only_known=known), *found)


def _by_victim(family: Family) -> bool:
    """An attack is labelled by its attacker where only the senders' rows can show it."""
    return family.grouped_by == "victim" and (family.counts is None or RECEIVER in family.counts.inputs)


def check_labels(path: Path) -> None:
    if unsure := read_labelled(path).unsure:
        most = ", ".join(f"{printable(label[:100])} ({count:,})" for label, count in unsure.most_common(3))
        log.warning("%s: %s flows are left out as unsure, since no family fits: %s", path, f"{unsure.total():,}", most)

"""Running every family's detection over the protocols' events."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from wardwatch.detections import FAMILIES
from wardwatch.detections.findings import Events, Finding
from wardwatch.traffic.features import SCHEMA
from wardwatch.traffic.tracking.tracker import Rows


class Detections:
    """Flow logs hold no payload, so nothing runs on them. Give `protocols` to the tracker."""

    def __init__(self, schema: str = SCHEMA) -> None:
        self._all = {name: one.detection() for name, one in FAMILIES.items() if one.detection and schema == SCHEMA}
        self.protocols = list(dict.fromkeys(protocol for one in self._all.values() for protocol in one.reads))
        self._now = 0

    def findings(self, rows: Rows | None) -> list[Finding]:
        """In time order. None is the end of input."""
        self._now = rows.now if rows else self._now
        events = Events(rows.messages if rows else {}, self._now, is_last=rows is None)
        return sorted((found for one in self._all.values() for found in one.findings(events)), key=attrgetter("now"))

    def learned(self) -> dict[str, Any]:
        return {name: learned for name, one in self._all.items() if (learned := one.learned())}

    def restore(self, learned: Mapping[str, Any]) -> None:
        for name in learned.keys() & self._all.keys():
            self._all[name].restore(learned[name])

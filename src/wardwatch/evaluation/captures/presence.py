"""For how long a capture shows each device."""

from collections import Counter

import numpy as np

from wardwatch.bits import Records
from wardwatch.packets import to_address
from wardwatch.traffic.features import SENDER

LONGEST_SILENCE = 3600
_DAY = 86400


class Presence:
    """A device is present from one second in which it sends to the next, unless they are over an hour apart.

    So a gap in the capture adds nothing, and neither does a forged source that never comes back.
    """

    def __init__(self) -> None:
        self._ages: dict[int, int] = {}
        self._seconds: Counter[int] = Counter()

    def add(self, keys: Records) -> None:
        # A device's age at its first row is 0, so those that have only that row need no memory.
        later = (keys["role"] == SENDER) & (keys["age"] > 0)
        devices, ages = keys["device"][later], keys["age"][later]
        order = np.argsort(devices, kind="stable")
        names, starts, counts = np.unique(devices[order], return_index=True, return_counts=True)
        ages = ages[order]
        gaps = ages - np.roll(ages, 1)
        gaps[starts] = ages[starts] - [self._ages.get(name, 0) for name in names.tolist()]
        seconds = np.add.reduceat(np.where((gaps > 0) & (gaps <= LONGEST_SILENCE), gaps, 0), starts)
        self._seconds.update(dict(zip(names.tolist(), seconds.tolist(), strict=True)))
        self._ages.update(zip(names.tolist(), ages[starts + counts - 1].tolist(), strict=True))

    def device_days(self, hosts: Records) -> float:
        """Of the site's devices: those on the link or with a private address, and not the internet's servers."""
        hosts = hosts[np.isin(hosts["device"], list(self._seconds))]
        local = {
            int(host["device"])
            for host in hosts
            if host["own"] or (not host["is_link"] and to_address(*host["address"].item()).is_private)
        }
        return sum(self._seconds[device] for device in local) / _DAY

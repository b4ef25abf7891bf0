"""Short ways from a capture to its packets and flows."""

from typing import NamedTuple

import numpy as np
import polars as pl

from wardwatch.packets import PACKET, to_address
from wardwatch.traffic.export import tables, with_community_ids
from wardwatch.traffic.meter import Meter
from wardwatch.traffic.stream import Stream


class Reading(NamedTuple):
    stream: Stream
    packets: np.ndarray
    payloads: list[bytes]

    def ends(self):
        """Each packet's source, destination, protocol and ports."""
        fields = self.packets[["src", "dst", "protocol", "src_port", "dst_port"]].tolist()
        return [(str(to_address(*src)), str(to_address(*dst)), *rest) for src, dst, *rest in fields]


def read(*paths, **options):
    stream, parts, payloads = Stream(paths, **options), [np.empty(0, PACKET)], []
    for data, packets, _ in stream:
        parts.append(packets)
        payloads += [data[at : at + size].tobytes() for at, size in packets[["payload", "captured"]].tolist()]
    return Reading(stream, np.concatenate(parts), payloads)


def flow_table(stream, meter=None, with_community_id=False):
    table = pl.concat(tables((meter or Meter()).flows(stream)))
    return with_community_ids(table) if with_community_id else table

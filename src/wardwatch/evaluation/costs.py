"""The time and memory that a piece of work takes."""

import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields

import psutil

from wardwatch.evaluation.results import Cost

_SAMPLING_SECONDS = 0.01
_MOST_CALLS, _MOST_SECONDS = 200, 0.1


@dataclass
class Usage:
    seconds: float = 0.0  # of processor time, so that neither threads nor other programs distort it
    peak_bytes: int = 0


@contextmanager
def usage() -> Iterator[Usage]:
    """Filled in when the block ends. Resident memory is sampled, since libraries allocate behind Python's back."""
    process, used, ended = psutil.Process(), Usage(), threading.Event()
    before = process.memory_info().rss

    def sample() -> None:
        is_last = False
        while not is_last:
            is_last = ended.wait(_SAMPLING_SECONDS)
            used.peak_bytes = max(used.peak_bytes, process.memory_info().rss - before)

    def spent() -> float:
        return float(sum(sum(child.cpu_times()[:2]) for child in process.children()) + time.process_time())

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    began = spent()
    try:
        yield used
    finally:
        used.seconds = spent() - began
        ended.set()
        sampler.join()


def microseconds_a_call(call: Callable[[int], object]) -> float:
    """The median, over calls that are given 0, 1, 2 and so on."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < _MOST_CALLS and sum(times) < _MOST_SECONDS):
        began = time.perf_counter()
        call(len(times))
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e6


def typical(costs: Sequence[Cost]) -> Cost:
    """Of several fits. A later fit reuses an earlier one's memory, so the peak is the greatest."""
    found = {}
    for name in (field.name for field in fields(Cost)):
        values = [value for cost in costs if (value := getattr(cost, name)) is not None]
        found[name] = (max if name == "peak_bytes" else statistics.median_low)(values) if values else None
    return Cost(**found)

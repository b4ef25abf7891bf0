"""The sensor's health, for Prometheus to scrape."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from wardwatch.errors import InputError
from wardwatch.incidents import Health


def serve_metrics(address: str, health: Callable[[], Health]) -> ExitStack:
    """Listen on HOST:PORT until the result is closed. Each scrape calls `health`, from a thread of its own."""
    parts = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", address)
    if not parts or not 0 < int(parts[3]) < 65536:
        raise InputError(f"{address}: cannot serve metrics here: expected HOST:PORT, such as 127.0.0.1:9464")
    registry = CollectorRegistry()
    registry.register(_HealthCollector(health))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(int(parts[3]), parts[1] or parts[2], registry)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{address}: cannot serve metrics here: {getattr(error, 'strerror', error)}") from error
    serving = ExitStack()
    serving.callback(server.server_close)
    serving.callback(server.shutdown)
    return serving


class _HealthCollector(Collector):
    def __init__(self, health: Callable[[], Health]) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        health = self._health()
        yield InfoMetricFamily(
            "wardwatch_sensor", "What it reads, and the model in use.", {"source": health.source, "model": health.model}
        )
        for name, meaning, count in (
            ("packets", "Packets read.", health.packets),
            ("kernel_drops", "Packets that the kernel dropped before they were read.", health.kernel_drops),
            ("evictions", "Entries pushed out of a full table.", health.evictions),
            ("messages_dropped", "Protocol messages that were over budget.", health.messages_dropped),
            ("drift_notices", "Notices that a device's traffic has changed.", health.drift_notices),
            ("incidents", "Incidents raised.", health.incidents),
            ("events_lost", "Events that some output will never get.", health.lost),
        ):
            yield CounterMetricFamily(f"wardwatch_{name}", meaning, count)
        for name, meaning, value in (
            ("health_timestamp_seconds", "When these figures were taken.", health.time.timestamp()),
            ("start_time_seconds", "When the sensor started.", health.started.timestamp()),
            ("running", "0 once the sensor is stopping.", health.running),
            ("lag_seconds", "How far analysis is behind the link.", health.lag_seconds),
            ("silent_seconds", "Time since the last packet.", health.silent_seconds),
            ("link_silent", "1 if the link has been quiet for too long.", health.link_silent),
            ("mirror_impaired", "1 if the mirror port hides what the sensor needs.", health.mirror is not None),
            ("devices", "Devices in the inventory.", health.devices),
            ("events_waiting", "Events that the slowest output has yet to take.", health.waiting),
        ):
            yield GaugeMetricFamily(f"wardwatch_{name}", meaning, float(value))
        failing = GaugeMetricFamily("wardwatch_output_failing", "1 if its last attempt failed.", labels=["output"])
        for output in health.failing:
            failing.add_metric([output], 1)
        yield failing

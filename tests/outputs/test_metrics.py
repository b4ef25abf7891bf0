import re
import socket
import subprocess
from contextlib import closing
from dataclasses import fields, replace
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path

import pytest

from wardwatch.errors import InputError
from wardwatch.incidents import Health
from wardwatch.outputs.metrics import serve_metrics

DEPLOY = Path(__file__).parents[2] / "deploy/prometheus"
START = datetime(2023, 11, 14, tzinfo=UTC)
HEALTH = Health(START, START, 'eth"1\n', "9f3a", packets=12, failing=("file x (eve)",))


@pytest.fixture
def scrape():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    shown = []

    def read(health):
        shown.append(health)
        with closing(HTTPConnection(address)) as connection:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()

    with closing(serve_metrics(address, shown.pop)):
        yield read
    serve_metrics(address, shown.pop).close()  # the port is free again


def test_every_field_shows(scrape):
    def own(health):
        return re.findall(r"^wardwatch_.*", scrape(health), re.MULTILINE)

    before = own(HEALTH)
    assert {"wardwatch_packets_total 12.0", 'wardwatch_output_failing{output="file x (eve)"} 1.0'} <= set(before)
    others = {datetime: START.replace(day=15), str: "other", int: 7, float: 7.5, tuple: (), type(None): "one way"}
    for field in fields(Health):
        value = getattr(HEALTH, field.name)
        other = not value if isinstance(value, bool) else others[type(value)]
        assert len(set(before) - set(own(replace(HEALTH, **{field.name: other})))) == 1, field.name


def test_promtool_accepts_the_metrics_and_the_rules(scrape, program):
    text = scrape(HEALTH)
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    subprocess.run([program("promtool"), "check", "rules", DEPLOY / "alerts.yml"], check=True)
    used = set(re.findall(r"wardwatch_\w+", (DEPLOY / "alerts.yml").read_text()))
    assert used <= set(re.findall(r"^wardwatch_\w+", text, re.MULTILINE))


def test_a_bad_address():
    for address in ("9464", ":9464", "127.0.0.1", "127.0.0.1:70000", "::1:9464"):
        with pytest.raises(InputError, match="expected HOST:PORT"):
            serve_metrics(address, lambda: HEALTH)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        serve_metrics(f"127.0.0.1:{taken.getsockname()[1]}", lambda: HEALTH)

"""Measure `wardwatch watch` under iperf3, and how soon `wardwatch detect -` alerts on a piped flood.

    python -m benchmarks.live rate    # as root; needs iproute2 and iperf3
    python -m benchmarks.live alert

iperf3 runs between two network namespaces with no route out. The floods exist only in files and a pipe.
"""

import argparse
import csv
import json
import os
import re
import signal
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.live.network import LINK, ONLY_NET_RAW, SERVER, Network, wait_for

WARDWATCH = [sys.executable, "-m", "wardwatch"]
SECONDS = 10
SMALLEST_PAYLOAD = 18  # makes Ethernet's smallest frame
FLOODS = "syn_flood", "udp_flood", "icmp_flood", "mqtt_publish_flood"
LEAD_IN = 5


def processor_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def rate(folder, stall):
    """With `stall`, the sensor is frozen for the whole run, so that its ring overflows."""
    with Network() as network:
        log = folder / f"log-{stall}"
        with log.open("wb") as file:
            command = *ONLY_NET_RAW, *WARDWATCH, "watch", LINK, "--format", "eve", "--state", folder / f"state-{stall}"
            sensor = network.server.start(*command, stdout=file, stderr=file)
        wait_for(lambda: "listening on" in log.read_text(), seconds=300)
        network.server.start("iperf3", "--server", "--one-off", "--bind", SERVER, stdout=subprocess.DEVNULL)
        network.server.await_port(5201)
        time.sleep(3)
        before = processor_seconds(sensor)
        if stall:
            sensor.send_signal(signal.SIGSTOP)
        options = f"--client {SERVER} --udp --bitrate 0 --length {SMALLEST_PAYLOAD} --time {SECONDS} --json"
        sent = json.loads(network.device.run("iperf3", *options.split()))["end"]["sum"]
        sensor.send_signal(signal.SIGCONT)
        time.sleep(1)
        used = processor_seconds(sensor) - before
        sensor.terminate()
        if sensor.wait():
            sys.exit(f"the sensor ended with status {sensor.returncode}:\n{log.read_text()}")
        counters = network.server.link()["stats64"]
    carried = counters["rx"]["packets"] + counters["tx"]["packets"]
    read = int(re.findall(r"incidents? in ([\d,]+) packets", log.read_text())[-1].replace(",", ""))
    totals = re.findall(r"kernel dropped.*? and ([\d,]+) since the start", log.read_text())
    dropped = int(totals[-1].replace(",", "")) if totals else 0
    print(
        f"{'frozen' if stall else 'running'}: {sent['packets'] / sent['seconds']:,.0f} packets/s; the link carried "
        f"{carried:,}, the sensor read {read:,} and counted {dropped:,} drops, leaving {carried - read - dropped:,} "
        f"unexplained; it used {used / SECONDS:.0%} of a core"
    )


def records(capture):
    """The timed records of a pcap file as the simulator writes it: big-endian, with microseconds."""
    assert capture.startswith(bytes.fromhex("a1b2c3d4"))
    at = 24
    while at < len(capture):
        seconds, rest, size = struct.unpack_from(">3I", capture, at)
        yield seconds + rest / 1e6, capture[at : at + 16 + size]
        at += 16 + size


def alert(folder, variant):
    """What precedes the lead-in is piped at once, and the rest at its recorded pace."""
    path = folder / f"{variant}.pcap"
    options = f"--seed 90002 --duration 120 --attacks 1 --lookalikes 0 --variant {variant}"
    subprocess.run([*WARDWATCH, "simulate", "-o", path, *options.split()], check=True, capture_output=True)
    (label,) = csv.DictReader(path.with_suffix(".labels.csv").read_text().splitlines())
    start, capture = float(label["start"]), path.read_bytes()
    command = [*WARDWATCH, "detect", "-", "--format", "eve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, bufsize=0, **pipes) as detect, ThreadPoolExecutor() as pool:
        alerts = (time.time() for line in detect.stdout if json.loads(line)["wardwatch"].get("family") == "flood")
        first = pool.submit(next, alerts, float("inf"))
        detect.stdin.write(capture[:24])
        shift = time.time() - (start - LEAD_IN)
        for stamp, record in records(capture):
            if first.done():
                break
            if (early := stamp + shift - time.time()) > 0:
                time.sleep(early)
            detect.stdin.write(record)
        detect.stdin.close()
        print(f"{variant}: the alert came {first.result() - shift - start:.2f} s after the flood began")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["rate", "alert"])
    measure, cases = {"rate": (rate, (False, True)), "alert": (alert, FLOODS)}[parser.parse_args().measure]
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            measure(Path(folder), case)


if __name__ == "__main__":
    main()

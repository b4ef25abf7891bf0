"""Measure a model on the real captures: attacks caught, alone and merged into benign traffic, and false incidents.

    python benchmarks/detection.py DATA/captures|DATA/intrusions [--model FILE | --add-real] [--verbose]

The folder's index.tsv gives each capture's family, parties and times. Merging needs Wireshark's editcap.
"""

import argparse
import csv
import re
import subprocess
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wardwatch import InputError, detect
from wardwatch.evaluation.matching import match
from wardwatch.traffic.labels import Attack
from wardwatch.traffic.stream import Stream
from wardwatch.training.example_files import shipped_examples
from wardwatch.training.examples import harvest
from wardwatch.training.fitting import first_stage

BACKGROUNDS = (
    "benign/iomt-trafficdata/capture-07062023-114652.pcap",
    "benign/iot-sentinel/HueBridge_Setup-A-1-STA.pcap",
    "benign/fit-iot-cset21/lockly-hub-01.pcap",
)
LONG_SECONDS = 86400
PARTY = re.compile(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}|\d+\.\d+\.\d+\.\d+(?:/\d+)?|[0-9a-f]+::[0-9a-f:]+")


def index(folder, kinds=("attack/", "benign/")):
    with (folder / "index.tsv").open(newline="") as file:
        return [row for row in csv.DictReader(file, delimiter="\t") if row["path"].startswith(kinds)]


def attacks_of(row):
    """One reading of the row for each family that it allows, and none for a benign capture."""
    if not row["attack_start_epoch"]:
        return []
    attackers = () if row["attacker"].startswith("spoofed") else tuple(PARTY.findall(row["attacker"]))
    times = float(row["attack_start_epoch"]), float(row["attack_end_epoch"])
    victims = tuple(PARTY.findall(row["victim"]))[: 1 if "(" in row["victim"] else None]
    victims = tuple(one for one in victims if one.count(":") != 5 or "::" in one)  # incidents name no victim by MAC
    return [Attack(family, attackers, victims, *times) for family in row["family"].split("|")]


def judge(incidents, readings):
    """Whether the attack was caught, and how many incidents the capture gave."""
    return any(outcome.caught for outcome in match(incidents, readings)[0]), len(incidents)


def merged(capture, readings, background, model, scratch):
    shift = round(next(iter(Stream([background]))).packets["time"][0] / 1e9 + 20 - readings[0].start)
    subprocess.run(["editcap", "-F", "pcapng", "-t", str(shift), capture, scratch], check=True, capture_output=True)
    shifted = [replace(attack, start=attack.start + shift, end=attack.end + shift) for attack in readings]
    return judge(list(detect(scratch, background, model=model)), shifted)


def measure_attacks(folder, rows, models, verbose):
    tally = defaultdict(lambda: [0, 0, 0, 0])
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows:
            capture, readings, model = folder / row["path"], attacks_of(row), models[row["origin"]]
            incidents = list(detect(capture, model=model))
            alone = judge(incidents, readings)
            backgrounds = [
                folder.parent / "captures" / name for name in BACKGROUNDS if not row["path"].startswith("logs/")
            ]
            mixed = [merged(capture, readings, one, model, Path(scratch, "a.pcapng")) for one in backgrounds]
            always, most = all(caught for caught, _ in mixed), max(count for _, count in [alone, *mixed])
            counts = tally["faint" if row["faint"] == "yes" else readings[0].family]
            counts[:] = counts[0] + 1, counts[1] + alone[0], counts[2] + always, max(counts[3], most)
            if verbose and (not alone[0] or not always or most > 1):
                print(row["path"], alone, mixed, [(i.family, i.attacker, i.victim) for i in incidents])
    print("| Family | Captures | Caught alone | Caught in all three merges | Most incidents |\n|---|---|---|---|---|")
    for family, counts in sorted(tally.items(), key=lambda item: item[0] == "faint"):
        print(f"| {family} | " + " | ".join(map(str, counts)) + " |")


def measure_benign(folder, rows, models, verbose):
    tally = defaultdict(lambda: [0, 0, 0, 0.0, 0])
    for row in rows:
        try:
            incidents = list(detect(folder / row["path"], model=models[row["origin"]]))
        except InputError as error:
            print(f"Left out: {error}")
            continue
        is_long = float(row["duration_s"]) > LONG_SECONDS and bool(row["active_clock_hours"])
        hours = 0 if "meaningless" in row["notes"] else float(row["duration_s"]) / 3600
        counts = tally[("long: " if is_long else "") + row["origin"]]
        for place, amount in enumerate(
            (1, bool(incidents), len(incidents), hours, int(row["active_clock_hours"] or 0))
        ):
            counts[place] += amount
        for incident in incidents if verbose else ():
            print(row["path"], incident.family, incident.attacker, incident.victim, incident.reason)
    print("| Origin | Captures | With incidents | Incidents | Hours |\n|---|---|---|---|---|")
    for origin, (files, noisy, incidents, hours, active) in sorted(tally.items()):
        span = f"{hours:.0f}, {active} of them with packets" if origin.startswith("long") else f"{hours:.2f}"
        print(f"| {origin} | {files} | {noisy} | {incidents} | {span} |")


def models_with_real_captures(folder, rows):
    """For each origin, a model of the shipped examples and of all the other origins' captures.

    Captures from one network are too alike to be split between training and test.
    """
    real, shipped = defaultdict(list), shipped_examples()
    for row in rows:
        with suppress(InputError):
            examples = harvest(folder / row["path"], attacks_of(row)).examples
            real[row["origin"]].append(examples)
    return {
        left_out: first_stage(
            [shipped, *(one for origin in real if origin != left_out for one in real[origin])], "hybrid"
        )
        for left_out in {row["origin"] for row in rows}
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--verbose", action="store_true", help="list each miss and each false incident")
    parser.add_argument("--add-real", action="store_true", help="train with the other origins' captures as well")
    options = parser.parse_args()
    rows = index(options.folder) + [row for row in index(options.folder, "logs/") if attacks_of(row)]
    if options.add_real:
        models = models_with_real_captures(options.folder, rows)
    else:
        models = dict.fromkeys((row["origin"] for row in rows), options.model)
    for is_attack, measure in ((True, measure_attacks), (False, measure_benign)):
        measure(options.folder, [row for row in rows if bool(attacks_of(row)) == is_attack], models, options.verbose)
        print()


if __name__ == "__main__":
    main()

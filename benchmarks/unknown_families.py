"""What novelty catches of a family that the model has no tree for.

python benchmarks/unknown_families.py validation|test|DATA/captures [--model FILE]
"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from detection import attacks_of, index
from simulated import SEEDS

from wardwatch import Incident, load_model
from wardwatch.detections import MODELLED
from wardwatch.evaluation.matching import match, notices_of
from wardwatch.sensor.pipeline import Sensor
from wardwatch.traffic.stream import Stream
from wardwatch.training.captures import run_jobs


def measure(model, capture, attacks):
    tally = Counter()
    for family in {attack.family for attack in attacks} & {one.name for one in MODELLED}:
        trees = {name: tree for name, tree in model.trees.items() if not name.startswith(family)}
        events = list(Sensor(Stream([capture]), replace(model, scorers=trees)).events())
        incidents = [event for event in events if isinstance(event, Incident) and event.state == "closed"]
        notices = [event for event in events if not isinstance(event, Incident) and event.kind == "anomaly"]
        for outcome in match(incidents, [attack for attack in attacks if attack.family == family])[0]:
            named = {incident.family for incident in outcome.others}
            how = "incident" if "anomaly" in named else "notice" if notices_of(notices, outcome.attack) else None
            tally.update([(family, "attacks"), (family, how or ("other" if named else "missed"))])
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--model")
    options = parser.parse_args()
    model = load_model(options.model)
    if options.source in SEEDS:
        wards = SEEDS[options.source]
        tally = sum(run_jobs([partial(measure, model)] * len(wards), wards), Counter())
    else:
        folder = Path(options.source)
        clear = (row for row in index(folder, "attack/") if row["faint"] == "no")
        tally = sum((measure(model, folder / row["path"], attacks_of(row)[:1]) for row in clear), Counter())
    print(
        "| Left out | Attacks | `anomaly` incident | `anomaly` notice | Another family | Missed |\n" + "|---" * 6 + "|"
    )
    for family in (one.name for one in MODELLED):
        counts = (tally[family, name] for name in ("attacks", "incident", "notice", "other", "missed"))
        print(f"| `{family}` | " + " | ".join(map(str, counts)) + " |")


if __name__ == "__main__":
    main()

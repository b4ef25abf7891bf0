"""Measure a model on simulated wards that it was not trained on.

python benchmarks/simulated.py validation|test|lossy [--model FILE]

`lossy` is the default ward on 20 seeds, with a tenth of its packets lost.
"""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from wardwatch import detect
from wardwatch.detections import FAMILIES
from wardwatch.evaluation.matching import innocents, match
from wardwatch.simulation import Mirror, Settings, draw_settings, simulate
from wardwatch.training.splits import TEST_WARDS, VALIDATION_WARDS

SEEDS = {"validation": VALIDATION_WARDS, "test": TEST_WARDS, "lossy": TEST_WARDS[:20]}


def measure(model, is_lossy, seed):
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "ward.pcap")
        settings = Settings(seed, mirror=Mirror(loss=0.1)) if is_lossy else draw_settings(seed)
        ward = simulate(capture, settings)
        incidents = list(detect(capture, model=model))
    outcomes, false = match(incidents, ward.attacks)
    false = {incident.id: incident for incident in false + innocents(incidents, ward.attacks)}.values()
    tally = Counter({"look-alikes": len(ward.lookalikes), "hours": settings.duration / 3600})
    tally.update((outcome.attack.family, "attacks") for outcome in outcomes)
    tally.update((outcome.attack.family, "caught") for outcome in outcomes if outcome.caught)
    tally.update((outcome.attack.family, "noisy") for outcome in outcomes if outcome.incidents > 5)
    tally.update((incident.family, "false") for incident in false)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wards", choices=SEEDS)
    parser.add_argument("--model")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        tally = sum(
            pool.map(partial(measure, options.model, options.wards == "lossy"), SEEDS[options.wards]), Counter()
        )
    print(f"{len(SEEDS[options.wards])} wards, {tally['hours']:.0f} hours, {tally['look-alikes']:,} look-alikes")
    print("| Family | Attacks | Caught | With over 5 incidents | False incidents |\n|---|---|---|---|---|")
    for family in (name for name, one in FAMILIES.items() if not one.needs_baseline):
        counts = (tally[family, name] for name in ("attacks", "caught", "noisy", "false"))
        print(f"| `{family}` | " + " | ".join(map(str, counts)) + " |")


if __name__ == "__main__":
    main()

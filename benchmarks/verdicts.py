"""What verdicts teach, end to end: captures into a store, verdicts, training, promotion, and later captures.

Run it from the repository's root: `python -m benchmarks.verdicts habits|wards|families|plain|floods [FIRST_SEED]`.
All traffic is simulated, and the labels stand in for the analyst.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests import attacks
from tests.frames import write_pcap
from tests.habits import HABITS
from wardwatch import InputError, detect, load_model
from wardwatch.detections import FAMILIES, MODELLED
from wardwatch.evaluation.matching import match
from wardwatch.incidents import Incident, moment
from wardwatch.model.file import save_model
from wardwatch.sensor.first_stage import detector_of
from wardwatch.sensor.pipeline import Analysis, Sensor
from wardwatch.sensor.service.once import run_once
from wardwatch.sensor.service.settings import Settings
from wardwatch.sensor.store import Store
from wardwatch.simulation import Settings as Ward
from wardwatch.simulation import draw_settings, simulate
from wardwatch.traffic import features as f
from wardwatch.traffic.stream import Stream
from wardwatch.traffic.tracking.tracker import Tracker
from wardwatch.training.learning import Report, learned_model, promote, train_candidate

BY = "benchmark"
SITES, LATER_WARDS, ATTACKS_A_WARD, VERDICTS = 3, 20, 10, 20
FLOODED_WARDS = 10


def sensed(store, capture, model=None):
    """As `detect --store` does it, which takes up the promoted model."""
    sensor = Sensor(Stream([capture]), load_model(model))
    events = run_once(sensor, Settings(store=store.name, model=model), lambda position: None)
    return [event for event in events if isinstance(event, Incident)]


def learned(store):
    """The promoted model, or None if the guard refused it."""
    candidate = train_candidate(store, BY)
    try:
        promote(store, candidate.id, BY)
    except InputError as error:
        print(f"  refused: {error}")
        return None
    return learned_model(store, candidate.id)


def habits(folder, seed):
    """Each recurs on 20 days, at 0.7 to 1.4 times its usual size. Then its device attacks, in each family."""
    rng, capture = np.random.default_rng(seed), folder / "day.pcap"
    real = attacks.BY_FAMILY | {
        "scan": lambda: attacks.port_scan(ports=1000),
        "slow_dos": lambda: attacks.slowloris(connections=1000),
        "brute_force": lambda: attacks.ftp_guessing(guesses=100),
    }
    for habit in HABITS:
        with Store(folder / f"{habit.__name__}.db") as store:
            model, flagged, verdicts = None, 0, 0
            for day in range(20):
                write_pcap(capture, [(86400 * day + at, frame) for at, frame in habit(0.7 * 2 ** rng.random())])
                flagged += any(detect(capture))
                found = sensed(store, capture)
                for incident in found:
                    store.add_verdict(incident.id, "false_alarm", by=BY)
                verdicts += len(found)
                model = (learned(store) or model) if found else model
        missed = []
        for family, attack in real.items():
            write_pcap(capture, attack())
            missed += [] if family in {incident.family for incident in detect(capture, model=model)} else [family]
        print(f"{habit.__name__}: flagged on {flagged} days by the base; {verdicts} verdicts; attacks missed: {missed}")


def wards(folder, seed):
    """Each ward's own false incidents are marked, and the same ward is read again."""
    capture, rounds, counts = folder / "ward.pcap", Counter(), Counter()
    for number in range(seed, seed + 100):
        labels = simulate(capture, draw_settings(number)).attacks
        before, false = match(detect(capture), labels)
        if not false:
            continue
        with Store(folder / f"{number}.db") as store:
            first, verdicts = len(false), 0
            while True:
                after, false = match(sensed(store, capture), labels)
                if not false or verdicts >= 3 * first:
                    break
                verdicts += len([store.add_verdict(incident.id, "false_alarm", by=BY) for incident in false])
                learned(store)
        rounds["not silenced" if false else f"{verdicts / first:g} verdicts each"] += first
        counts.update(before=sum(one.caught for one in before), after=sum(one.caught for one in after))
    print(f"false incidents: {dict(rounds)}; attacks caught in those wards: {dict(counts)}")


def families(folder, seed, plain=False):
    """The base has no tree for the family. Each site gives its own verdicts, and all meet the same later wards."""
    capture, shipped = folder / "ward.pcap", load_model()
    for family in (one.name for one in MODELLED):
        base = folder / "base.safetensors"
        kept = {name: tree for name, tree in shipped.scorers.items() if not name.startswith(family)}
        save_model(replace(shipped, scorers=kept), base)
        scenes = (
            replace(draw_settings(number), families=(family,), attacks=ATTACKS_A_WARD, plain=plain)
            for number in range(seed, seed + 1000)
        )
        models = {"shipped": shipped}
        for site in range(SITES):
            with Store(folder / f"{family}-{site}.db") as store:
                for _ in range(VERDICTS // ATTACKS_A_WARD):
                    labels = simulate(capture, next(scenes)).attacks
                    for outcome in match(sensed(store, capture, base), labels)[0]:
                        _report_attack(store, outcome)
                models[f"site {site}"] = learned(store) or load_model(base)
        caught, false = Counter(), Counter()
        for _ in range(LATER_WARDS):
            labels = simulate(capture, next(scenes)).attacks
            for name, incidents in zip(models, _detected(capture, models.values()), strict=True):
                outcomes, wrong = match(incidents, labels)
                caught[name] += sum(outcome.caught for outcome in outcomes)
                false[name] += sum(incident.family == family for incident in wrong)
        print(f"{'plain' if plain else 'varied'} {family}, of {LATER_WARDS * ATTACKS_A_WARD}: ", end="")
        print(", ".join(f"{name} {caught[name]} ({false[name]} false)" for name in models), flush=True)


def plain(folder, seed):
    """The same, with attacks of middling strength."""
    families(folder, seed, plain=True)


def _detected(capture, models):
    """Each model's incidents, from one reading."""
    stream, runs = Stream([capture]), [(Analysis(detector_of(model)), []) for model in models]
    for rows in Tracker(stream.secret).rows(stream):
        for analysis, events in runs:
            events += analysis.events(rows)
    ended = (events + list(analysis.events(None)) for analysis, events in runs)
    return [[one for one in events if isinstance(one, Incident) and one.state == "closed"] for events in ended]


def _report_attack(store, outcome):
    """One verdict: on its anomaly if it raised one, and otherwise as a missed attack."""
    attack = outcome.attack
    if anomalies := [incident for incident in outcome.others if incident.family == "anomaly"]:
        store.add_verdict(anomalies[0].id, "attack", attack.family, BY)
        return
    at_victim = f.RECEIVER in FAMILIES[attack.family].modelled.inputs
    parties = attack.victims + attack.attackers if at_victim else attack.attackers + attack.victims
    for party in parties:
        if devices := store.find_devices(party):
            span = (moment(int(time * 1e9)) for time in (attack.start - 1, attack.end + 1))
            store.add_missed_attack(devices[0].id, *span, attack.family, BY)
            return


def floods(folder, seed):
    """A ward's five floods are marked as false alarms, and the ward is read again. Then the verdicts are taken back."""
    capture = folder / "ward.pcap"
    for name, settings_of in (("default", lambda number: Ward(seed=number)), ("varied", draw_settings)):
        counts = Counter()
        with Store(folder / f"{name}.db") as store:
            for number in range(seed, seed + FLOODED_WARDS):
                labels = simulate(capture, replace(settings_of(number), families=("flood",), attacks=5)).attacks
                caught = [outcome for outcome in match(sensed(store, capture), labels)[0] if outcome.caught]
                verdicts = [store.add_verdict(outcome.right[0].id, "false_alarm", by=BY) for outcome in caught]
                candidate = train_candidate(store, BY)
                left_out = Report.of(candidate.report).left_out_total
                counts.update(candidates=1, refused=int(not candidate.passed), floods=len(caught), left_out=left_out)
                if candidate.passed:
                    after = match(detect(capture, model=learned_model(store, candidate.id)), labels)[0]
                    counts.update(silenced=len(caught) - sum(outcome.caught for outcome in after))
                store.revert_verdicts(verdicts, BY)
        print(f"{name} wards: {dict(counts)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="wardwatch-") as scratch:
        run = {run.__name__: run for run in (habits, wards, families, plain, floods)}[sys.argv[1]]
        run(Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 40_000)

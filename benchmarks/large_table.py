"""Time and peak memory of `train` and `predict` on a generated table of the size and layout of the full CICIoMT2024.

    python benchmarks/large_table.py FOLDER [--share 0.1] [--rival]

The values are drawn from a seed. They have the real set's kinds of digits and uneven classes, and floods of a
protocol overlap, but a score on them says nothing about a detector. What is already in FOLDER is used again.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

# Rows in thousands, and the number of training and test files.
CLASSES = {
    "Benign": (230, 1, 1),
    "ARP_Spoofing": (18, 1, 1),
    "MQTT-DDoS-Connect_Flood": (215, 1, 1),
    "MQTT-DDoS-Publish_Flood": (36, 1, 1),
    "MQTT-DoS-Connect_Flood": (16, 1, 1),
    "MQTT-DoS-Publish_Flood": (53, 1, 1),
    "MQTT-Malformed_Data": (7, 1, 1),
    "Recon-OS_Scan": (21, 1, 1),
    "Recon-Ping_Sweep": (1, 1, 1),
    "Recon-Port_Scan": (107, 1, 1),
    "Recon-VulScan": (3, 1, 1),
    "TCP_IP-DDoS-ICMP": (1887, 8, 2),
    "TCP_IP-DoS-ICMP": (515, 4, 1),
    "TCP_IP-DDoS-SYN": (974, 4, 1),
    "TCP_IP-DoS-SYN": (540, 4, 1),
    "TCP_IP-DDoS-TCP": (987, 4, 1),
    "TCP_IP-DoS-TCP": (462, 4, 1),
    "TCP_IP-DDoS-UDP": (2024, 8, 2),
    "TCP_IP-DoS-UDP": (704, 4, 1),
}
FLAGS = [f"{flag}_flag_number" for flag in ("fin", "syn", "rst", "psh", "ack", "ece", "cwr")]
COUNTS = [f"{flag}_count" for flag in ("ack", "syn", "fin", "rst")]
PROTOCOLS = "HTTP HTTPS DNS Telnet SMTP SSH IRC TCP UDP DHCP ARP ICMP IGMP IPv LLC".split()  # noqa: SIM905
RIVAL = """
import pickle, sys, pandas
from sklearn.tree import DecisionTreeClassifier
frame = pandas.read_csv(sys.argv[2])
labels = frame.pop("label")
del frame["c38"]  # the clock
if sys.argv[1] == "train":
    pickle.dump(DecisionTreeClassifier(criterion="entropy").fit(frame, labels), open(sys.argv[3], "wb"))
else:
    pandas.Series(pickle.load(open(sys.argv[3], "rb")).predict(frame)).to_csv(sys.argv[4], index=False)
"""


def windows(name: str, count: int, day: int, random: np.random.Generator) -> pl.DataFrame:
    """One file's rows. A DoS flood differs from its DDoS only by a lower rate."""
    traits = np.random.default_rng(list(name.replace("DDoS", "DoS").encode()))
    is_flood = name.startswith("TCP_IP")
    is_mixed = random.random(count) < (0.15 if is_flood else 0.9)  # other traffic falls into the window

    def share() -> np.ndarray:
        usual = traits.choice([0.0, 1.0], p=[0.75, 0.25])
        return (
            np.abs(usual - is_mixed * random.exponential(traits.choice([0.002, 0.02, 0.2]), count)).round(2).clip(0, 1)
        )

    def around(usual: float, spread: float) -> np.ndarray:
        return usual * np.exp(is_mixed * random.normal(0, spread, count))

    rate = random.lognormal(traits.uniform(3, 9) + 1.5 * ("DDoS" in name), 1.5, count)
    least = around(traits.choice([42, 50, 54, 60]), 0.1).round(2)
    spread = is_mixed * random.lognormal(traits.uniform(0, 4), 1, count)
    mean = least + spread * random.uniform(0.3, 1.5, count)
    columns = {
        "Header_Length": random.lognormal(traits.uniform(4, 10), 1, count).round(2),
        "Protocol Type": around(traits.choice([1, 6, 17]), 0.1).round(2),
        "Duration": around(64, 0.1).round(2),
        "Rate": rate,
        "Srate": rate,
        "Drate": np.zeros(count),
        **{column: share() for column in (*FLAGS, *COUNTS, *PROTOCOLS)},
        "Tot sum": (mean * 10.5).round(2),
        "Min": least,
        "Max": (mean + 2 * spread).round(2),
        "AVG": mean,
        "Std": spread,
        "Tot size": (mean * around(1, 0.1)).round(2),
        "IAT": 84_600_000 + 4000 * day + np.cumsum(random.exponential(0.002, count)),
        "Number": np.full(count, 9.5) if is_flood else random.choice([5.5, 13.5], count),
        "Magnitue": np.sqrt(2 * mean),
        "Radius": spread * around(1.41, 0.02),
        "Covariance": spread**2 * around(1, 0.5),
        "Variance": share(),
        "Weight": np.full(count, 141.55) if is_flood else random.choice([38.5, 244.6], count),
    }
    return pl.DataFrame(columns)


def files(share: float) -> Iterator[tuple[str, Path, pl.DataFrame]]:
    random = np.random.default_rng(0)
    for day, (name, (thousands, *parts)) in enumerate(CLASSES.items()):
        for split, count, part in zip(("train", "test"), parts, (0.8, 0.2), strict=True):
            for number in range(1, count + 1):
                path = Path(split, f"{name}{number if count > 1 else ''}_{split}.pcap.csv")
                yield name, path, windows(name, round(1000 * thousands * share * part / count), day, random)


def generate(folder: Path, share: float) -> None:
    """The published layout, and the same rows as one file whose columns no profile knows."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "one.part").open("wb") as one:
        for at, (name, path, frame) in enumerate(files(share)):
            (folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            frame.write_csv(folder / "files" / path)
            frame.columns = [f"c{column}" for column in range(frame.width)]
            frame.with_columns(label=pl.lit(name)).write_csv(one, include_header=at == 0)
    (folder / "one.part").rename(folder / "one.csv")


def measure(title: str, *command: str | Path) -> None:
    start = time.perf_counter()
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{title}: {seconds:.0f} s, {cpu:.0f} s of CPU, {usage.ru_maxrss * 1024 / 1e9:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the 8.8 million rows")
    parser.add_argument("--rival", action="store_true", help="also run pandas with scikit-learn's tree")
    options = parser.parse_args()
    folder, program = options.folder, Path(sys.executable).with_name("wardwatch")
    if not (folder / "one.csv").exists():
        generate(folder, options.share)
    model, answers = folder / "model.safetensors", folder / "answers.csv"
    for table in (folder / "files", folder / "one.csv"):
        measure(f"train {table.name}", program, "train", table, "-o", model)
        measure(f"predict {table.name}", program, "predict", table, "--model", model, "-o", answers)
    for verb in ("train", "predict") if options.rival else ():
        measure(f"rival {verb}", sys.executable, "-c", RIVAL, verb, folder / "one.csv", folder / "tree.pickle", answers)


if __name__ == "__main__":
    main()

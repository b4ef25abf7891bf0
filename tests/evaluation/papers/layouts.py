"""Small made-up tables in the layouts of the public sets."""

import numpy as np
import polars as pl

_CIC = ("Header_Length", "Protocol Type", "fin_flag_number", "syn_flag_number", "LLC", "IPv", "AVG", "Tot size")
IOMT_CLASSES = ("Benign", "ARP_Spoofing", "Recon-OS_Scan", "Recon-VulScan", "MQTT-Malformed_Data")


def cic(rows, level=0, seed=0, columns_45=False):
    """`Rate` shifts with the level, and the rest is noise. With 45 columns, `IAT` gives the level away."""
    random = np.random.default_rng([seed, level])
    frame = {name: random.normal(size=rows) for name in (*_CIC, "rst_count", "Tot sum", "IAT", "Min")}
    frame["Rate"] = random.normal(level, 1, rows)
    if columns_45:
        frame |= {"Srate": random.normal(size=rows), "IAT": level * 1000 + random.random(rows)}
    return pl.DataFrame(frame)


def write_ciciomt(folder, rows=60, side="test"):
    folder.mkdir(parents=True, exist_ok=True)
    for level, name in enumerate(IOMT_CLASSES):
        cic(rows, level, len(side), columns_45=True).write_csv(folder / f"{name}_{side}.pcap.csv")


def ciciot(rows=100, seed=0):
    parts = (
        cic(rows, 3 * level, seed).with_columns(label=pl.lit(name))
        for level, name in enumerate(("BenignTraffic", "Mirai-udpplain"))
    )
    return pl.concat(parts).sample(fraction=1, shuffle=True, seed=seed)


def wustl(rows=400):
    random, attack = np.random.default_rng(0), np.arange(rows) % 40 >= 30
    marks = ("DstLoad", "SIntPkt", "DIntPkt", "SrcJitter", "DstJitter", "sMaxPktSz")
    return pl.DataFrame(
        {name: random.normal(size=rows) for name in marks}
        | {"SrcLoad": random.normal(2 * attack), "SrcMac": np.where(attack, "aa:00:00:00:00:01", "aa:00:00:00:00:02")}
        | {"Packet_num": np.arange(rows), "Label": attack.astype(int)}
    )


def ecu(rows=400):
    """With the counter, the clock and the addresses of the original workbook."""
    random, kind = np.random.default_rng(0), np.maximum(np.arange(rows) // 10 % 8 - 3, 0)
    names = np.array(["No Attack", "ARP Spoofing", "DoS Attack", "Nmap Port Scan", "Smurf Attack"])
    return pl.DataFrame(
        {
            "No.": np.arange(1, rows + 1),
            "Time": np.cumsum(random.random(rows)),
            "Source": [f"192.168.43.{at}" for at in kind],
            "Destination": "192.168.43.1",
            "Protocol": random.choice(["TCP", "ARP", "ICMP"], rows),
            "Length": 60 + 20 * kind + random.integers(30, size=rows),
            "Info": [f"Seq={at}" for at in range(rows)],
            "Type": np.where(kind > 0, "Attack", "Normal"),
            "Type of attack": names[kind],
        }
    )

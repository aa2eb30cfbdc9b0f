"""Made-up output in Perftest's formats, and made-up tables of results."""

import numpy as np
import pandas as pd

from ddsq.spec.configuration import parse_test
from ddsq.store.columns import RESULT_COLUMNS, SETTINGS
from ddsq.store.run import Run, pack_run
from ddsq.workloads.perftest.statistics import summarise

NAME = "10SEC_100B_1PUB_2SUB_REL_UC_0DUR_100LC"
LATENCIES = [900, 800, 510, 520, 530, 540, 550, 560, 570, 580]
RATES = [1000, 1100, 1200, 1300, 1400, 1500, 1600, 1700, 1800, 1900]


def publisher_csv(latencies=LATENCIES, length=100):
    rows = "".join(f"{length:14},{latency:13},{500:9},{12.5:9},{1:9},{999:9}\n" for latency in latencies)
    return (
        f"\nIntervals One-Way Latency for {length} Bytes:\n"
        f"Length (Bytes), Latency (μs), Ave (μs), Std (μs), Min (μs), Max (μs)\n{rows}"
        "\nOne-way Latency Summary:\nSample Size (Bytes), Ave (μs), Std (μs), Min (μs), Max (μs), "
        "50% (μs), 90% (μs), 99% (μs), 99.99% (μs), 99.9999% (μs)\n"
        f"{length:19},      500,     12.5,        1,      999,      500,      900,      999,   999,   999\n"
    )


def seconds(rates=RATES, length=100):
    """Received, samples a second, Mbps, lost and lost percentage of each second."""
    received = np.cumsum(rates).tolist()
    return [
        (total, rate, round(rate * length * 8e-6, 1), lost, round(100 * lost / (total + lost or 1), 2))
        for lost, (total, rate) in enumerate(zip(received, rates, strict=True))
    ]


def subscriber_csv(rates=RATES, length=100):
    rows = "".join(
        f"{length:14},{total:14},{rate:11},{7:14},{mbps:9.1f},{0.7:10},{lost:13},{share:17.2f}\n"
        for total, rate, mbps, lost, share in seconds(rates, length)
    )
    return (
        f"\nInterval Throughput for {length} Bytes:\nLength (Bytes), Total Samples,  Samples/s, "
        f"Avg Samples/s,     Mbps,  Avg Mbps, Lost Samples, Lost Samples (%)\n{rows}"
        "\nThroughput Summary:\nSample Size (Bytes), Total Samples, Avg Samples/s,    Avg Mbps, "
        f"Lost Samples, Lost Samples (%)\n{length:19},         99999,          7,     0.7,    9,     0.06\n"
    )


def files_of(name=NAME, latencies=LATENCIES):
    configuration = parse_test(name, 10).configuration
    length = configuration.datalen_bytes
    subscribers = {f"sub_{n}.csv": subscriber_csv(length=length) for n in range(configuration.sub_count)}
    return {"pub_0.csv": publisher_csv(latencies, length), **subscribers}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def run_of(test=f"{NAME}.1", **fields):
    usual = {"campaign": "a", "attempt": 1, "testbed": "lab", "workload": "perftest", "shaping": "none"}
    return Run(**{**usual, "started_at": "2025-01-01T10:00:00Z", "seconds": 12.5, "test": test, **fields})


def packed_run(test=f"{NAME}.1", files=None, **fields):
    texts = files_of(test) if files is None else files
    return pack_run(run_of(test, **fields), {name: text.encode() for name, text in texts.items()})


def simulated_table(count, seed=1):
    """Tests on a simulated 100 Mbit/s link, where latency follows the load and durability does nothing."""
    draw, rows, results = np.random.default_rng(seed), [], []
    for _ in range(count):
        length, pubs, subs = np.exp(draw.uniform(np.log([64, 1, 1]), np.log([64000, 12, 12]))).astype(int)
        reliable, multicast, durability = draw.integers(2, size=3)
        load = length * pubs * (1 if multicast else subs)
        latency = (200 + load * (1 + reliable)) * draw.lognormal(0, 0.1) * draw.lognormal(0, 0.3, 200)
        mbps = min(length / 30, 95 / (1 if multicast else subs)) * draw.lognormal(0, 0.05, 30)
        rate = mbps / length / 8e-6
        subscriber = np.array([mbps, rate, 0 * rate, 0 * rate, rate.cumsum()])
        rows.append((length, pubs, subs, reliable, multicast, durability, 30, 100))
        results.append(summarise(latency, [subscriber] * subs, subs, 30))
    return pd.concat(
        [pd.DataFrame(rows, columns=SETTINGS), pd.DataFrame(results, columns=RESULT_COLUMNS)], axis=1
    )

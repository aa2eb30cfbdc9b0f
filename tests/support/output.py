"""Made-up output in Perftest's formats, and made-up tables of results."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from ddsq.campaign.declaring import for_tests
from ddsq.spec.link import Shaping
from ddsq.spec.standard import PAPER_PARAMETERS
from ddsq.spec.tests import parse_autoperf_name
from ddsq.store.run import Run, pack_run
from ddsq.workloads.perftest.declarations import PERFTEST
from ddsq.workloads.perftest.statistics import PAPER_COLUMNS, summarise

SETTINGS = [*(parameter.name for parameter in PAPER_PARAMETERS), "duration_sec", "latency_count"]
NAME = "10SEC_100B_1PUB_2SUB_REL_UC_0DUR_100LC"
LATENCIES = [900, 800, 510, 520, 530, 540, 550, 560, 570, 580]
RATES = [1000, 1100, 1200, 1300, 1400, 1500, 1600, 1700, 1800, 1900]


def publisher_csv(latencies=LATENCIES, length=100):
    rows = "".join(f"{length:14},{latency:13},{500:9},{12.5:9},{1:9},{999:9}\n" for latency in latencies)
    ordered = sorted(map(float, latencies)) or [0]
    ranked = [ordered[int(len(ordered) * share)] for share in (0.5, 0.9, 0.99, 0.9999, 0.999999)]
    summary = [np.mean(ordered), np.std(ordered), ordered[0], ordered[-1], *ranked]
    return (
        f"\nIntervals One-Way Latency for {length} Bytes:\n"
        f"Length (Bytes), Latency (μs), Ave (μs), Std (μs), Min (μs), Max (μs)\n{rows}"
        "\nOne-way Latency Summary:\nSample Size (Bytes), Ave (μs), Std (μs), Min (μs), Max (μs), "
        "50% (μs), 90% (μs), 99% (μs), 99.99% (μs), 99.9999% (μs)\n"
        f"{length:19},{','.join(f'{value:9.0f}' for value in summary)}\n"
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
    total, _, _, lost, share = [(0, 0, 0, 0, 0), *seconds(rates, length)][-1]
    rate = total // max(1, len(rates))
    return (
        f"\nInterval Throughput for {length} Bytes:\nLength (Bytes), Total Samples,  Samples/s, "
        f"Avg Samples/s,     Mbps,  Avg Mbps, Lost Samples, Lost Samples (%)\n{rows}"
        "\nThroughput Summary:\nSample Size (Bytes), Total Samples, Avg Samples/s,    Avg Mbps, "
        f"Lost Samples, Lost Samples (%)\n"
        f"{length:19},{total:14},{rate:14},{rate * length * 8e-6:12.1f},{lost:13},{share:17.2f}\n"
    )


def banner(side="pub", length=100, count=1, number=0, version="3.1.0", more="", **changes):
    """As Perftest prints it. `count` is of the other side; `changes` replace values, as in `Kind="TLS"`."""
    own = {
        "Publisher ID": number,
        "Latency count": "1 latency sample every 100 samples",
        "Batching": 'No (Use "-batchSize" to setup batching)',
        "Publication Rate": "Unlimited (Not set)",
        "Execution time": "10 seconds",
    }
    fields = {"Reliability": "Reliable", "Keyed": "No", "Data Size": length, "Domain": 1}
    fields |= own if side == "pub" else {"Subscriber ID": number}
    fields |= {"XML File": "perftest_qos_profiles.xml", "Kind": "UDPv4", "Use Multicast": "False"}
    mode = f"Mode: {changes.pop('Mode', 'THROUGHPUT TEST')}\n\n"
    fields |= {label: value for key, value in changes.items() if (label := key.replace("_", " ")) in fields}
    lines = "".join(f"\t{label}: {value}\n" for label, value in fields.items())
    return (
        f"RTI Perftest {version} (RTI Connext DDS 6.0.1)\n\n{mode if side == 'pub' else ''}Perftest Configuration:\n"
        + lines.replace("\tKind", "\nTransport Configuration:\n\tKind")
        + f"\n{more}Waiting to discover {count} {'subscribers' if side == 'pub' else 'publishers'} ...\n"
    )


def files_of(name=NAME, latencies=LATENCIES):
    configuration = parse_autoperf_name(name, 10).configuration
    length = configuration["datalen_bytes"]
    subscribers = {f"sub_{n}.csv": subscriber_csv(length=length) for n in range(configuration["sub_count"])}
    return {"pub_0.csv": publisher_csv(latencies, length), **subscribers}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def run_of(test=f"{NAME}.1", shaping="none", workload="perftest", **fields):
    named, declarations = parse_autoperf_name(test), for_tests(workload, PERFTEST)
    usual = {
        "campaign": "a",
        "configuration": declarations.complete(
            {**named.configuration, **Shaping.parse(shaping).configuration}
        ),
        "duration_sec": named.duration_sec,
        "latency_count": named.latency_count,
        "declarations": declarations,
        "reader": "perftest",
        "attempt": 1,
        "testbed": "lab",
        "started_at": "2025-01-01T10:00:00Z",
        "seconds": 12.5,
    }
    return Run(**{**usual, "test": test, "workload": workload, **fields})


def packed_run(test=f"{NAME}.1", files=None, **fields):
    with tempfile.TemporaryDirectory() as scratch:
        folder, target = Path(scratch, "run"), Path(scratch, "run.zip")
        pack_run(
            run_of(test, **fields), write_files(folder, files_of(test) if files is None else files), target
        )
        return target.read_bytes()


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
        [pd.DataFrame(rows, columns=SETTINGS), pd.DataFrame(results, columns=PAPER_COLUMNS)], axis=1
    )

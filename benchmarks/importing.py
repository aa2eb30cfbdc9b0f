"""Import against pyarrow's bare parse of the same rows, and what a dataset's size costs.

Run as `python -m benchmarks.importing`. It needs the reference data, and 600 MB in the temporary folder.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import timed
from ddsq.cli.output import print_table
from ddsq.importing.layout import Label
from ddsq.importing.raw_output import read_raw_output
from ddsq.importing.rows import ImportOptions
from ddsq.store.datasets import add_results, load_dataset
from ddsq.store.store import FolderStore
from ddsq.store.upgrades import released_declarations
from ddsq.workloads.perftest.statistics import PAPER_COLUMNS
from tests.support.needs import REFERENCE

COPIES = 10
#: Run by a small process, since a child's peak memory starts at its parent's.
PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def one_core(folders):
    """Seconds for the bare parse and for all 260 statistics, from bytes in memory."""
    tests = {
        Label(folder.name, folder.name, 1, raw=True): {f.name: f.read_bytes() for f in folder.iterdir()}
        for folder in folders
    }
    bodies = [
        b"".join(re.findall(rb"(?m)^ *\d+,.*\n", content.partition(b"Summary")[0]))
        for files in tests.values()
        for content in files.values()
    ]
    options = pyarrow.csv.ReadOptions(autogenerate_column_names=True, use_threads=False)
    bare = timed(
        lambda: [pyarrow.csv.read_csv(pa.BufferReader(body), options).num_rows for body in bodies], tries=5
    )
    return bare, timed(
        lambda: [read_raw_output(test, files, ImportOptions()) for test, files in tests.items()], tries=5
    )


def command(source, store):
    """Seconds and peak megabytes of `ddsq import` into an empty store."""
    peaks = []

    def run():
        shutil.rmtree(store, ignore_errors=True)
        line = [
            sys.executable,
            "-S",
            "-c",
            PEAK_MEMORY,
            sys.executable,
            "-m",
            "ddsq",
            "import",
            source,
            "--name",
            "a",
        ]
        peaks.append(int(subprocess.check_output(line, env={**os.environ, "DDSQ_DATA": str(store)})) / 1000)

    return timed(run, tries=3), max(peaks)


def megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*.csv")) / 1e6


def importing(scratch):
    with tarfile.open(REFERENCE / "samples/campaign.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    campaign, wide = scratch / "campaign", REFERENCE / "samples/quirks/many-participants"
    for copy in range(COPIES):
        for folder in campaign.iterdir():
            shutil.copytree(folder, scratch / "large" / folder.name / f"run{copy + 1}")
    os.sync()
    rows = []

    def add(what, size, seconds, bare, memory=""):
        rows.append(
            (
                what,
                f"{size:.0f}",
                f"{size / bare:.0f}",
                f"{size / seconds:.0f}",
                f"{seconds / bare:.2f}",
                memory,
            )
        )

    bare, seconds = one_core(list(wide.iterdir()))
    add("statistics on one core, 20 subscribers", megabytes(wide), seconds, bare)
    bare, seconds = one_core(list(campaign.iterdir()))
    add("statistics on one core, 39 tests", megabytes(campaign), seconds, bare)
    for source, copies in ((campaign, 1), (scratch / "large", COPIES)):
        seconds, peak = command(source, scratch / "store")
        add(f"ddsq import, {39 * copies} tests", megabytes(source), seconds, bare * copies, f"{peak:.0f}")
    print_table(("", "MB", "Bare parse MB/s", "ddsq MB/s", "Time / bare parse on one core", "Peak MB"), rows)


def growing(store, size):
    """Milliseconds to add one result, merges included, and to load them all."""
    frame = pd.DataFrame(
        np.random.default_rng(1).random((size + 128, len(PAPER_COLUMNS))), columns=PAPER_COLUMNS
    )
    frame = frame.assign(result_id=frame.index.astype(str), duration_sec=1, latency_count=1)
    declarations = {"perftest": released_declarations("perftest")}
    for start in range(0, size, 1000):
        add_results(store, "a", frame[start : min(start + 1000, size)], declarations)
    times = [timed(add_results, store, "a", frame[n : n + 1], declarations) for n in range(size, len(frame))]
    figures = statistics.median(times), statistics.mean(times), timed(load_dataset, store, "a", tries=5)
    return f"{size:,}", *(f"{seconds * 1000:.1f}" for seconds in figures)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        if REFERENCE.is_dir():
            importing(Path(scratch))
        else:
            print(f"Import is skipped: the reference data is not at {REFERENCE}")
        rows = [growing(FolderStore(f"{scratch}/{size}"), size) for size in (150, 15_000)]
    print_table(("Results (random numbers)", "Add one, median ms", "Add one, mean ms", "Load all, ms"), rows)


if __name__ == "__main__":
    main()

"""Wall-clock timing for the benchmarks."""

import subprocess
import sys
import time


def timed(action, *arguments, tries=1, **options):
    """The least seconds that the call takes in `tries` tries."""
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        action(*arguments, **options)
        times.append(time.perf_counter() - started)
    return min(times)


def python(*arguments, tries=1):
    line = [sys.executable, *map(str, arguments)]
    return timed(subprocess.run, line, tries=tries, check=True, capture_output=True)


def command(line, tries=1):
    """Seconds for `ddsq LINE`, start-up included."""
    return python("-m", "ddsq", *line.split(), tries=tries)

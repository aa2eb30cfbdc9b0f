"""Runs the benchmarks that are named, or all of them. `make bench ONLY=soak` names one."""

import subprocess
import sys

ALL = (
    "commands",
    "queueing",
    "testbed",
    "importing",
    "models",
    "recommending",
    "accuracy",
    "planning",
    "comparing",
    "sweeps",
    "searching",
    "native",
    "links",
    "tuning",
    "soak",
)

failed = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)

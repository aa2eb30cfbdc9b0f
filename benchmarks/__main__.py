"""Runs the benchmarks that are named, or all of them. `make bench ONLY=soak` names one."""

import subprocess
import sys

#: Those that time something come first. From `accuracy` on, the machine need not be idle.
ALL = (
    "commands",
    "queueing",
    "testbed",
    "importing",
    "models",
    "recommending",
    "native",
    "tuning",
    "accuracy",
    "planning",
    "comparing",
    "sweeps",
    "searching",
    "links",
    "soak",
)

failed = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)

"""`python -m lab [pis | docker]`: fills the cache, then runs the lab in namespaces of its own."""

import argparse
import os
import shutil
import sys

from ddsq.files import try_lock
from lab import cache
from lab.isolation import run_isolated

#: The Debian package of each program.
NEEDED = {
    "qemu-system-aarch64": "qemu-system-arm",
    "qemu-img": "qemu-utils",
    "mmdebstrap": "mmdebstrap",
    "apt-ftparchive": "apt-utils",
    "buildah": "buildah",
    "cpio": "cpio",
    "depmod": "kmod",
    "mke2fs": "e2fsprogs",
    "xz": "xz-utils",
}


def check_host(part: str) -> None:
    needed = dict(NEEDED)
    if part == "docker" and cache.HOST_ARCHITECTURE == "amd64":
        needed["qemu-system-x86_64"] = "qemu-system-x86"
    if os.geteuid() != 0:
        needed["newuidmap"] = "uidmap"
    if missing := [package for program, package in needed.items() if not shutil.which(program)]:
        sys.exit(
            f"The lab needs Debian's tools: sudo apt install --no-install-recommends {' '.join(missing)}"
        )
    if not cache.conda():
        sys.exit("The lab needs micromamba, mamba or conda, for docker-compose and the base image's Python.")


def run(part: str) -> int:
    """Of what it writes, only the logs are kept."""
    folder, logs = cache.FOLDER / f"running-{part}", cache.FOLDER / f"logs-{part}"
    remove = ["rm", "-rf", folder]  # in the namespaces, since some files belong to the containers' users
    run_isolated([*remove, logs], network=False)
    folder.mkdir()
    logs.mkdir()
    try:
        return run_isolated([sys.executable, "-m", f"lab.{part}", folder], network=False)
    finally:
        for log in [*folder.glob("*.log"), *folder.glob("server/*.log")]:
            shutil.copy(log, logs)
        run_isolated(remove, network=False)
        print(f"The logs are in {logs}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("pis", "docker"), default="pis")
    part = parser.parse_args().part
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    check_host(part)
    cache.FOLDER.mkdir(parents=True, exist_ok=True)
    lock = try_lock(cache.FOLDER / f"{part}.lock")
    if not lock:
        sys.exit("This part of the lab is already running.")
    with lock:
        cache.fill_for_images()
        if part == "pis":
            cache.fill_for_pis()
        else:
            cache.fill_for_docker()
        if run(part):
            sys.exit("The lab FAILED.")
    print("The lab passed.")


if __name__ == "__main__":
    main()

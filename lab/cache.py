"""What the lab downloads and builds once: Debian systems, stand-ins for the base images, and wheels."""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ddsq.files import cache_folder
from lab.isolation import run_isolated
from lab.manual import ROOT, apt_packages, blocks, for_debian
from tests.support.lab import HUB_ADDRESS

FOLDER = cache_folder() / "lab"
KEY = FOLDER / "key"
PASSWORD = "lab"
MIRROR_PORT = 8000
MIRROR = f"http://{HUB_ADDRESS}:{MIRROR_PORT}"
HOST_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
SUITES = {12: "bookworm", 13: "trixie"}
BOOTABLE = (
    "systemd systemd-sysv libpam-systemd dbus dbus-user-session kmod openssh-server sudo iproute2 procps "
    "busybox-static"
)
SCRIPTS = Path(__file__).parent


def conda() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def fill_for_pis() -> None:
    """Each has what Raspberry Pi OS Lite comes with, and is offered only what the manual installs."""
    page = "".join(block for section in blocks("three-pis.md").values() for block in section)
    for release in SUITES:
        offered = apt_packages(for_debian(page, release))
        _system(f"pi-{release}", release, "arm64", "ca-certificates python3-venv", offered)


def fill_for_docker() -> None:
    _system("docker", 13, HOST_ARCHITECTURE, "docker.io docker-cli docker-compose make openssl", [])


def fill_for_images() -> None:
    """Debian 13 with Redis 8, and with conda-forge's Python where the official image has its own."""
    dockerfile = (ROOT / "workers/Dockerfile").read_text()
    python = re.findall(r"FROM python:([\d.]+)", dockerfile)[0]
    add_python = f"""rm -r root/usr/local
mkdir conda
HOME=$PWD/conda CONDA_PKGS_DIRS=$PWD/conda/packages "$CONDA" create --quiet --yes --prefix "$PWD/root/usr/local" \\
  --override-channels --channel conda-forge python={python} pip
rm -r conda
printf '#!/bin/sh\\nexec python -m pip "$@"\\n' >root/usr/local/bin/pip"""
    _base("redis", "redis-server", [], "true")
    _base("python", "ca-certificates", apt_packages(dockerfile), add_python)
    _wheels(python)


def _system(name: str, release: int, architecture: str, installed: str, offered: list[str]) -> None:
    if not KEY.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY], check=True)
    arguments = [SUITES[release], architecture, f"{BOOTABLE} {installed}", " ".join(offered)]
    finish = f'"$SCRIPTS/make-bootable" . ../key.pub {PASSWORD}'
    _build(name, [*arguments, f"linux-image-cloud-{architecture}"], finish)


def _base(name: str, installed: str, offered: list[str], adding: str) -> None:
    arguments = [SUITES[13], HOST_ARCHITECTURE, installed, " ".join(offered)]
    _build(name, arguments, f"({adding}); tar -C root --exclude './dev/*' -cf root.tar .")


def _build(name: str, arguments: list[str], finish: str) -> None:
    folder = FOLDER / name
    scripts = [(SCRIPTS / each).read_text() for each in ("build-root", "make-bootable")]
    if _is_current(folder, [arguments, finish, scripts]):
        return
    script = f"""rm -rf "$0"; mkdir -p "$0"; cd "$0"
"$SCRIPTS/build-root" "$0" "$@"; {finish}; rm -rf root kernel early"""
    env = [f"NAME={name}", f"MIRROR={MIRROR}", f"SCRIPTS={SCRIPTS}", f"CONDA={conda()}"]
    with _building(folder, [arguments, finish, scripts]):
        if run_isolated(["env", *env, "sh", "-ec", script, folder, *arguments], network=True):
            sys.exit(f"{folder} could not be built")


def _wheels(image_python: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    building = project["build-system"]["requires"]
    # pip judges markers by the Python that runs it, and so misses what redis needs on Debian 12's.
    pi = [*building, "async-timeout", "--requirement", str(ROOT / "workers/pi/requirements.txt")]
    wanted = [
        ("3.11", "aarch64", pi),
        ("3.13", "aarch64", pi),
        (image_python, platform.machine(), [*building, *project["project"]["dependencies"]]),
    ]
    folder = FOLDER / "wheels"
    recipe = [project["project"]["dependencies"], image_python]
    recipe += [(ROOT / each).read_text() for each in ("constraints.txt", "workers/pi/requirements.txt")]
    if _is_current(folder, recipe):
        return
    with _building(folder, recipe):
        for python, machine, requirements in wanted:
            tags = ["manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(17, 37))]
            options = ["--quiet", "--only-binary=:all:", f"--python-version={python}", f"--dest={folder}"]
            options += [f"--constraint={ROOT / 'constraints.txt'}"]
            options += [f"--platform={tag}_{machine}" for tag in tags]
            subprocess.run([sys.executable, "-m", "pip", "download", *options, *requirements], check=True)


def _stamp(folder: Path, recipe: object) -> Path:
    return folder / f"built-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"


def _is_current(folder: Path, recipe: object) -> bool:
    return _stamp(folder, recipe).exists()


@contextmanager
def _building(folder: Path, recipe: object) -> Iterator[None]:
    print(f"Building {folder}", flush=True)
    yield
    _stamp(folder, recipe).touch()

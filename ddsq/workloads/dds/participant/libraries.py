"""Finds a vendor's library on this endpoint, and builds the binding to it if there must be one.

`python -m participant.libraries VENDOR BINDINGS_FOLDER [--build]` prints `version=` and `library=`, or says
what is missing.
"""

from __future__ import annotations

import ctypes
import glob
import importlib.util
import os
import sys
import zlib
from collections.abc import Iterable

#: Part of every result's `workload_version`. Raise it when a change here can change what is measured.
PARTICIPANT_VERSION = 2
SOURCE = os.path.join(os.path.dirname(__file__), "fastdds.cpp")


def prefixes() -> list[str]:
    """Where a library may be installed. A sourced ROS 2 comes first."""
    listed = [os.environ.get(name, "") for name in ("CMAKE_PREFIX_PATH", "AMENT_PREFIX_PATH")]
    return [*filter(None, ":".join(listed).split(":")), "/usr/local", "/usr"]


def installed(names: Iterable[str], under: Iterable[str]) -> list[tuple[str, str]]:
    """Each library's prefix and real path, in the order of `under`."""
    folders = ("lib", "lib64", f"lib/{getattr(sys.implementation, '_multiarch', '')}")
    return [
        (prefix, os.path.realpath(path))
        for prefix in under
        for folder in folders
        for name in names
        for path in sorted(glob.glob(f"{glob.escape(prefix)}/{folder}/{name}"))
        if os.path.isfile(path)
    ]


def version_of(library: str) -> str:
    return library.rpartition(".so")[2].strip(".") or "unknown"


def find_cyclone() -> tuple[str, str]:
    """The one under CYCLONEDDS_HOME, or the one in this Python's wheel, or the system's."""
    home = os.environ.get("CYCLONEDDS_HOME")
    found = [path for _, path in installed(["libddsc.so*"], [home] if home else prefixes())]
    wheel = importlib.util.find_spec("cyclonedds")
    if wheel and wheel.origin and not home:
        found = glob.glob(glob.escape(os.path.dirname(wheel.origin)) + ".libs/libddsc*") + found
    if not found:
        if home:
            sys.exit(f"CYCLONEDDS_HOME is {home}, and there is no libddsc under it")
        sys.exit("Cyclone DDS is missing: `sudo apt install cyclonedds-dev`, or `pip install cyclonedds`")
    version = version_of(found[0])
    if version.startswith(("0.7.", "0.8.", "0.9.")):
        sys.exit(f"{found[0]} is too old: ddsq needs Cyclone DDS 0.10 or later")
    return version, found[0]


def fastdds_package() -> str:
    """Debian renamed it in release 13, and Ubuntu after 24.04."""
    from subprocess import getoutput

    known = "Candidate" in getoutput("LC_ALL=C apt-cache policy libfastdds-dev")
    return "libfastdds-dev" if known else "libfastrtps-dev"


def installed_fastdds() -> list[tuple[str, str]]:
    return installed(["libfastdds.so", "libfastrtps.so"], prefixes())


def fastdds_major(library: str) -> int:
    """The library changed its name with version 3."""
    return 3 if "libfastdds" in os.path.basename(library) else 2


def find_fastdds(folder: str, may_build: bool) -> tuple[str, str]:
    found = installed_fastdds()
    if not found:
        sys.exit(f"Fast DDS is missing: `sudo apt install {fastdds_package()} g++`")
    prefix, library = found[0]
    with open(SOURCE, "rb") as source:
        digest = zlib.crc32(source.read() + f"{library} {os.path.getsize(library)}".encode())
    binding = os.path.join(folder, f"fastdds-{version_of(library)}-{os.uname().machine}-{digest:08x}.so")
    if may_build and not loads(binding):
        build(prefix, library, binding)
    if not loads(binding):
        sys.exit(f"the binding to {library} is not built")
    return version_of(library), binding


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def build(prefix: str, library: str, binding: str) -> None:
    """Of several builds at once, each puts a whole file in place."""
    import shutil
    import subprocess
    import tempfile

    compiler = shutil.which(os.environ.get("CXX") or "c++") or shutil.which("g++")
    if not compiler:
        sys.exit("Fast DDS's binding needs a C++ compiler: `sudo apt install g++`")
    os.makedirs(os.path.dirname(binding), exist_ok=True)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(binding)) as folder:
        built = os.path.join(folder, "binding.so")
        includes = [f"-I{prefix}/include/{each}" for each in ("", "fastdds", "fastrtps", "fastcdr")]
        flags = [
            "-std=c++17",
            "-O1",
            "-shared",
            "-fPIC",
            "-w",
            f"-DMAJOR_VERSION={fastdds_major(library)}",
            *includes,
        ]
        linking = [library, f"-Wl,-rpath,{os.path.dirname(library)}"]
        done = subprocess.run(
            [compiler, *flags, SOURCE, *linking, "-o", built], capture_output=True, text=True
        )
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if "error" in line] or [done.stderr.strip()]
            sys.exit(f"the binding to {library} did not compile: {errors[0]}")
        with open(built, "rb") as file:
            os.fsync(file.fileno())
        os.replace(built, binding)


def main(vendor: str, folder: str, *flags: str) -> None:
    version, library = find_cyclone() if vendor == "cyclone" else find_fastdds(folder, "--build" in flags)
    print(f"version={version}+ddsq{PARTICIPANT_VERSION}\nlibrary={library}")


if __name__ == "__main__":
    main(*sys.argv[1:])

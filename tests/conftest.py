import os
import subprocess
import sys

import pytest
from hypothesis import settings

from ddsq.store.store import FolderStore
from tests.support.needs import REFERENCE, require

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The walk-through takes minutes, mostly waiting, so it starts first."""
    items.sort(key=lambda item: "walkthrough" not in item.nodeid)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test has an empty store of its own, and no deployment."""
    for name in [name for name in os.environ if name.startswith("DDSQ_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DDSQ_DATA", str(tmp_path / "store"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DDSQ_BINDINGS", f"{sys.prefix}/bindings")  # so that each is compiled once
    return FolderStore(tmp_path / "store")


@pytest.fixture(scope="session")
def reference():
    """The folder with the paper's dataset and real Perftest output, which carry no licence."""
    require(REFERENCE.is_dir(), f"the reference data is not at {REFERENCE}")
    return REFERENCE


@pytest.fixture
def cli():
    """Runs the real command. It must succeed, or fail without a traceback: `fails` is True or the exit code."""

    def run(*arguments, fails=False, timeout=240, **options):
        command = [sys.executable, "-m", "ddsq", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert (bool(done.returncode) if fails is True else done.returncode) == fails, (
            done.stdout + done.stderr
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def lab(tmp_path):
    """A publisher's and a subscriber's SSH host. The test itself moves into their network."""
    from tests.support.lab import open_lab

    with open_lab(tmp_path / "lab") as lab:
        yield lab


@pytest.fixture
def cluster(request, tmp_path, monkeypatch):
    """A real Redis that the command and the Python API use, and the means to start workers on it."""
    from tests.support.cluster import Cluster

    if "lab" in request.fixturenames:
        request.getfixturevalue("lab")  # first, so that Redis is in its network
    with Cluster(tmp_path) as cluster:
        monkeypatch.setenv("DDSQ_REDIS_URL", cluster.url)
        yield cluster
        for name in cluster.processes:
            print(f"--- {name}\n{cluster.log(name)[-3000:]}")  # shown if the test fails
            assert cluster.password not in cluster.log(name)

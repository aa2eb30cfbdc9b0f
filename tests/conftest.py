import os
import subprocess
import sys

import pytest
from hypothesis import settings

from ddsq.results.store import FolderStore
from tests.support.needs import REFERENCE, require

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test has an empty store of its own, and no deployment."""
    for name in [name for name in os.environ if name.startswith("DDSQ_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DDSQ_DATA", str(tmp_path / "store"))
    return FolderStore(tmp_path / "store")


@pytest.fixture(scope="session")
def reference():
    """The folder with the paper's dataset and real Perftest output, which carry no licence."""
    require(REFERENCE.is_dir(), f"the reference data is not at {REFERENCE}")
    return REFERENCE


@pytest.fixture
def cli():
    """Runs the real command. It must succeed, or with `fails=True` fail without a traceback."""

    def run(*arguments, fails=False, timeout=240, **options):
        command = [sys.executable, "-m", "ddsq", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run

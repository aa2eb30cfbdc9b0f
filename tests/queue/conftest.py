import pytest

from tests.queue.playing import Players


@pytest.fixture
def players(cluster, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")  # as a CPU worker does, but undone afterwards
    return Players(cluster)

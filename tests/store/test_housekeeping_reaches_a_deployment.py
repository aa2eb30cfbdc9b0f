import pytest
from typer.testing import CliRunner

import ddsq
from ddsq.cli.main import app
from ddsq.errors import QueueError
from ddsq.queue.shared_store import registered_identity
from tests.store.samples import files_in, keep_house, measure
from tests.support.waiting import until


def test_the_queue_follows_exclusions_renaming_and_removal(cluster, tmp_path):
    cluster.submit(measure(cluster.store, 3))
    ddsq.exclude("a", reason="a backup ran", where={"datalen_bytes": 200}, again=True)
    assert (cluster.status("a").done, cluster.status("a").remaining) == (2, 1)
    before = files_in(cluster.store.root)
    for refused in (lambda: ddsq.remove("a"), lambda: ddsq.rename("a", "b")):
        with pytest.raises(QueueError, match="still running"):
            refused()
    asked = CliRunner().invoke(app, ["remove", "a"], input="n\n")
    assert isinstance(asked.exception, QueueError) and "[y/N]" not in asked.output
    assert files_in(cluster.store.root) == before
    ddsq.pause("a")
    ddsq.rename("a", "b")
    assert [(each.name, each.state, each.remaining) for each in ddsq.status()] == [("b", "paused", 1)]
    ddsq.pack("b", tmp_path / "b.ddsq")
    ddsq.remove("b")
    assert ddsq.status() == []
    assert not files_in(cluster.store.root)
    ddsq.import_results(tmp_path / "b.ddsq", "b")
    assert ddsq.status() == []  # restoring a pack queues no test


def test_a_machine_with_only_redis_keeps_house_through_a_worker(cluster, tmp_path, monkeypatch):
    cluster.start_cpu()
    until(lambda: registered_identity(cluster.ledger) and cluster.ledger.workers.count("cpu"))
    monkeypatch.delenv("DDSQ_DATA")
    (tmp_path / "laptop").mkdir()
    monkeypatch.chdir(tmp_path / "laptop")
    keep_house(tmp_path)
    assert set(files_in(cluster.store.root)) == {"store.json"}
    assert not list(cluster.store.root.glob("*/chores*"))
    assert not files_in(tmp_path / "laptop")

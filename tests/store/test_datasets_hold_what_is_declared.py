import errno

import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.errors import InputError, StoreError
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.store import parts
from ddsq.store import store as stores
from ddsq.store.datasets import load_dataset, load_declarations
from ddsq.workloads.registry import built_in_workloads
from tests.store.samples import CODEC, DROPS, SPEED, THREADS, add, declared, submit


@pytest.mark.parametrize("later_rows", [1, parts.FAN_IN])
def test_older_rows_take_the_default_that_a_new_parameter_has_for_their_workload(store, later_rows):
    add(store, ["old"])
    add(store, ["other"], declared("other"))
    add(store, ["unset"], declared("third", [THREADS.but(default=None)]))
    for number in range(later_rows):
        add(
            store,
            [number],
            declared("mine", [THREADS, CODEC], [SPEED, DROPS]),
            threads=8,
            codec="zstd",
            drops=3.0,
        )
    rows = load_dataset(store, "a").set_index("result_id")
    assert rows.loc["old", ["threads", "codec"]].tolist() == [4, "raw"]
    assert rows.loc["0", ["threads", "codec", "drops"]].tolist() == [8, "zstd", 3]
    assert rows.loc[["other", "unset"], ["threads", "codec", "drops"]].isna().all(axis=None)
    assert load_declarations(store, "a")["mine"].parameter("threads") == THREADS


def test_a_default_that_changes_later_leaves_older_rows_as_they_were(store):
    add(store, [1], declared(parameters=[THREADS]))
    add(store, [2], declared(parameters=[THREADS.but(default=16)]))
    assert ddsq.load("a")["threads"].tolist() == [4, 16]


@pytest.mark.parametrize(
    "other",
    [
        declared(metrics=[SPEED.but(unit="Mbit/s")]),
        declared("other", [Parameter(name="threads", type="category")]),
        declared("other", [Parameter(name="speed")], [DROPS]),
        declared(metrics=[SPEED, Metric(name="notes")]),
    ],
)
def test_results_that_would_give_a_name_two_meanings_are_refused(store, other):
    add(store, [1], declared(parameters=[THREADS]))
    with pytest.raises(InputError, match=r"speed|threads|notes"):
        add(store, [2], other)
    assert len(ddsq.load("a")) == 1


def test_the_link_is_both_a_label_and_columns(store):
    add(store, [1], shaping="rate=6mbit loss=1%")
    add(store, [2], link_delay_ms=20.0)
    add(store, [3])
    rows = ddsq.load("a")
    assert rows["shaping"].tolist() == ["rate=6mbit loss=1%", "delay=20ms", "unrecorded"]
    assert rows[["link_rate_mbps", "link_delay_ms"]].to_numpy().tolist() == [[6, 0], [0, 20], [0, 0]]


def test_settings_that_were_never_used_are_not_shown(store):
    campaign = submit(store, workload="cyclone", space={"history_depth": 0})
    assert "heartbeat_ms" in built_in_workloads()["cyclone"].declarations.names
    add(store, [1], campaign.declarations_by_workload, latency_us_99=np.inf, max_datagram_bytes=1400)
    rows = ddsq.load("a")
    assert {"max_datagram_bytes", "history_depth", "rate_hz", "durability", "latency_us_mean"} <= set(rows)
    assert not {"heartbeat_ms", "link_jitter_ms", "base_profile", "memory_mb"} & set(rows)
    assert rows["latency_us_99"].tolist() == [np.inf]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_export_is_imported_with_nothing_lost(store, tmp_path, ending):
    mine = declared("mine", [THREADS, CODEC], [SPEED, DROPS])
    add(
        store,
        ["x", "y"],
        mine,
        threads=[2, 4],
        codec=["zstd", "raw"],
        speed=[0.1, np.inf],
        notes=["one\ntwo", ""],
    )
    add(
        store,
        ["failed"],
        mine,
        speed=np.nan,
        shaping="loss=5%",
        testbed="attic",
        untrusted="drops",
        notes="x",
    )
    cyclone = submit(store, name="elsewhere", workload="cyclone").declarations_by_workload
    add(store, ["z"], cyclone, heartbeat_ms=5, latency_us_99=1e3, duration_sec=10, latency_count=100)
    ddsq.exclude("a", "y", "a backup ran")
    ddsq.export("a", tmp_path / f"a.{ending}")
    assert ddsq.import_results(tmp_path / f"a.{ending}", "b").added == 4
    pd.testing.assert_frame_equal(
        ddsq.load("b").drop(columns="source"), ddsq.load("a").drop(columns="source")
    )
    assert load_declarations(store, "b")["mine"] == mine["mine"]
    assert ddsq.import_results(tmp_path / f"a.{ending}", "a").added == 0


def test_listing_the_datasets_reads_none_of_their_results(store, monkeypatch):
    wide = declared(metrics=[SPEED.but(distribution=True)])
    values = np.random.default_rng(1).random((20, 2000))
    results = dict(zip(wide["mine"].statistics, values, strict=True))
    add(store, range(2000), wide, datalen_bytes=np.arange(2000) % 50 + 1, **results)
    read, sizes = stores.FolderStore.read, []

    def counting(self, path):
        sizes.append(len(content := read(self, path)))
        return content

    monkeypatch.setattr(stores.FolderStore, "read", counting)
    assert ddsq.datasets()[["tests", "configurations"]].to_numpy().tolist() == [[2000, 50]]
    assert sum(sizes) < values.nbytes / 5


def test_a_read_only_store_is_read_and_a_write_says_what_to_do(store, monkeypatch):
    add(store, [1])

    def refuse(path, content):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(stores, "write_whole", refuse)
    assert len(ddsq.load("a")) == 1
    with pytest.raises(StoreError, match=r"is read-only .* set DDSQ_DATA"):
        add(store, [2])

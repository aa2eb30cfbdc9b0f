import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ddsq.errors import StoreError
from ddsq.store import parts
from ddsq.store.datasets import count_results, dataset_state, load_dataset
from ddsq.store.store import FolderStore
from tests.store.samples import add


def ids(store):
    return load_dataset(store, "a", ["result_id"])["result_id"].astype(int).tolist()


def test_rows_keep_their_order_through_merges_and_files_stay_few(store):
    assert add(store, [100, 99, 100]) == 2
    for number in range(20):
        assert add(store, [number, 99]) == 1
    assert ids(store) == [100, 99, *range(20)]
    assert len(parts.list_parts(store, "a")) < 10


def test_the_state_changes_with_the_rows_and_only_then(store):
    add(store, [1, 2])
    before = dataset_state(store, "a")
    add(store, [1], speed=5.0)
    assert dataset_state(store, "a") == before
    add(store, [1], speed=7.0, replace=True)
    assert dataset_state(store, "a") != before
    assert load_dataset(store, "a")["speed"].tolist() == [7, 1]


def test_racing_writers_and_readers_see_every_row(store):
    def work(worker):
        own = FolderStore(store.root)
        for number in range(worker * 100, worker * 100 + 15):
            add(own, [number])
            assert set(range(worker * 100, number + 1)) <= set(ids(own))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(ids(store)) == count_results(store, "a") == 60


def test_a_merge_between_listing_and_reading_loses_nothing(store):
    for number in range(parts.FAN_IN - 1):
        add(store, [number])

    class Overtaken(FolderStore):
        def read(self, path):
            add(store, [parts.FAN_IN - 1])
            return super().read(path)

    assert ids(Overtaken(store.root)) == list(range(parts.FAN_IN))


def test_a_writer_that_dies_in_a_merge_leaves_no_double(store):
    class Dying(FolderStore):
        def delete(self, path):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        for number in range(parts.FAN_IN):
            add(Dying(store.root), [number])
    assert ids(store) == list(range(parts.FAN_IN))
    assert count_results(store, "a") == parts.FAN_IN


def test_a_missing_or_later_dataset_is_named(store):
    add(store, [1])
    with pytest.raises(StoreError, match=r"no dataset named b .* it holds a"):
        load_dataset(store, "b")
    store.write("datasets/a/parts/v3-1-0-0-0.parquet", b"")
    with pytest.raises(StoreError, match="later ddsq"):
        load_dataset(store, "a")


def test_counting_needs_no_numeric_library(store):
    add(store, [1, 2])
    code = (
        "import sys; from ddsq.store import datasets, run_results, store; s = store.store_at(sys.argv[1]); "
        "print(datasets.count_results(s, 'a'), {'numpy', 'pyarrow'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code, store.location], text=True) == "2 set()\n"

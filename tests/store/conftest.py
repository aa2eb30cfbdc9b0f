import shutil

import pytest

import ddsq
from ddsq.store.records import save_error
from ddsq.store.store import FolderStore
from tests.store.samples import measure
from tests.support.output import files_of, write_files


@pytest.fixture(scope="session")
def full_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    store = FolderStore(folder / "store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DDSQ_DATA", store.location)
        patch.delenv("DDSQ_REDIS_URL", raising=False)
        store.create_identity()
        measure(store)
        name = "10SEC_5000B_1PUB_2SUB_REL_UC_0DUR_100LC"
        ddsq.import_results(write_files(folder / name, files_of(name)), "a")
        ddsq.exclude("a", reason="a backup ran", where={"datalen_bytes": 100})
        save_error(store, "a", 0.25)
        store.write_json("records/a/tuning.json", {"version": 1})
        ddsq.train("a", "linear", metrics="latency_us")
    return store.root


@pytest.fixture
def full(store, full_folder):
    """The store, with a dataset `a` that has a file of every kind: 9 runs, an import, a failure, and a model."""
    shutil.copytree(full_folder, store.root)
    return store

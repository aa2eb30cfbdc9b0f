"""The testbed's own runs in a dataset: each is kept as it came, and summarised into one row."""

import json
import zipfile
import zlib
from collections import Counter
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ddsq.errors import InputError
from ddsq.spec.configuration import parse_test
from ddsq.store.datasets import add_results, has_dataset, has_results, load_dataset
from ddsq.store.parts import dataset_folder
from ddsq.store.run import Run, unpack_run
from ddsq.store.store import Store

if TYPE_CHECKING:
    from ddsq.store.rows import Row


def runs_folder(name: str) -> str:
    return f"{dataset_folder(name)}/runs"


def summarise_run(packed: bytes) -> tuple[Run, "Row"]:
    """Raises InputError unless every subscriber gave rows. Latency may be missing: all pings can be lost."""
    from ddsq.store.rows import measured_row
    from ddsq.store.schema import OWN_RUN
    from ddsq.workloads.perftest.measurement import measure_files

    try:
        run, files = unpack_run(packed)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValidationError) as error:
        raise InputError(f"the packed run is damaged, or from a later ddsq: {error}") from None
    test = parse_test(run.test)
    found = measure_files(test, {name: content for name, content in files.items() if name.endswith(".csv")})
    if found.subscribers < test.configuration.sub_count:
        raise InputError("; ".join(found.gaps))
    row = measured_row(test, found)
    row.description.update(
        run.model_dump(include={"testbed", "workload", "shaping"}),
        result_id=run.test,
        workload_version=run.workload_version or found.version,
        measured_at=run.started_at,
        run_sec=run.seconds,
        source=OWN_RUN,
        environment=json.dumps(run.environment, sort_keys=True),
    )
    return run, row


def add_run(store: Store, packed: bytes) -> None:
    """Keep the run and add its row, unless the test has a result already. Raises InputError."""
    from ddsq.store.rows import frame_of

    run, row = summarise_run(packed)
    if not has_results(store, run.campaign, [run.test])[0]:
        store.write(f"{runs_folder(run.campaign)}/{run.test}.zip", packed)
        add_results(store, run.campaign, frame_of([row]))


def read_run(store: Store, name: str, test_id: str) -> bytes:
    """The packed run behind a row. Raises FileNotFoundError."""
    return store.read(f"{runs_folder(name)}/{test_id}.zip")


def finished_tests(store: Store, name: str) -> set[str]:
    """The `Test.id`s that need no run: n imported results of a test stand for its lowest n open repeats."""
    if not has_dataset(store, name):
        return set()
    rows = load_dataset(store, name, ["result_id", "test"]).dropna()
    finished, imported = set(), Counter[str]()
    for result_id, test in zip(rows["result_id"].tolist(), rows["test"].tolist(), strict=True):
        if result_id.removeprefix(f"{test}.").isdigit() and result_id.startswith(f"{test}."):
            finished.add(result_id)
        else:
            imported[test] += 1
    for test, count in imported.items():
        repeat = 0
        for _ in range(count):
            while f"{test}.{(repeat := repeat + 1)}" in finished:
                pass
            finished.add(f"{test}.{repeat}")
    return finished

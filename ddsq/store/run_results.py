"""The testbed's own runs in a dataset: each is kept as it came, and summarised into one row."""

from typing import Any, NamedTuple

from ddsq.store.datasets import add_results, has_results
from ddsq.store.parts import dataset_folder
from ddsq.store.run import Run, unpack_run
from ddsq.store.store import Store
from ddsq.workloads.base import Reading


class Summary(NamedTuple):
    run: Run
    reading: Reading
    row: dict[str, Any]


def runs_folder(name: str) -> str:
    return f"{dataset_folder(name)}/runs"


def run_path(name: str, test_id: str) -> str:
    return f"{runs_folder(name)}/{test_id}.zip"


def summarise_run(packed: bytes, where: str = "the packed run") -> Summary:
    """Raises InputError if the output holds no result, and DamagedFileError or LaterFormatError."""
    from ddsq.store.history import describe_run
    from ddsq.workloads.registry import reader

    run, files = unpack_run(packed, where)
    reading = reader(run.reader).read(run.as_test(), run.declarations, files)
    untrusted, notes = list(reading.untrusted), list(reading.notes)
    if run.distrust:
        untrusted = [metric.name for metric in run.declarations.metrics]
        notes.append(run.distrust)
    row = describe_run(run) | reading.values | {"untrusted": " ".join(untrusted), "notes": "\n".join(notes)}
    return Summary(run, reading, row)


def add_run(store: Store, packed: bytes) -> None:
    """Keep the run and add its row, unless the test has a result already. Raises as `summarise_run` does."""
    import pandas as pd

    run, _, row = summarise_run(packed)
    if not has_results(store, run.campaign, [run.test])[0]:
        store.write(run_path(run.campaign, run.test), packed)
        add_results(store, run.campaign, pd.DataFrame([row]), {run.workload: run.declarations})


def read_run(store: Store, name: str, test_id: str) -> bytes:
    """The packed run behind a row. Raises FileNotFoundError."""
    return store.read(run_path(name, test_id))

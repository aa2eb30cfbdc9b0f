"""Datasets from Python: bring results in, take them out, and convert AutoPerf's configs."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ddsq.api.context import open_store
from ddsq.errors import InputError
from ddsq.importing.importer import Imported, import_path
from ddsq.jobs import Progress
from ddsq.spec.configuration import PARAMETERS, checked_name, parse_test
from ddsq.spec.units import PARSERS
from ddsq.store.columns import CONDITIONS
from ddsq.store.datasets import dataset_names, load_dataset
from ddsq.store.rows import Status
from ddsq.store.selection import attributed, matching, trusted_values
from ddsq.tables.files import write_table

if TYPE_CHECKING:
    from ddsq.autoperf.conversion import Converted
    from ddsq.importing.rebuilding import Rebuilt


def import_results(
    source: str | Path | pd.DataFrame,
    name: str,
    testbed: str | None = None,
    workload: str | None = None,
    shaping: str | None = None,
    test: str | None = None,
    duration: str | int | None = None,
    progress: Progress | None = None,
) -> Imported:
    """Add the results in a folder, an archive, a table file or a frame to the dataset `name`.

    Importing twice adds nothing; giving another `testbed`, `workload` or `shaping` relabels the results.
    `test` names a test whose folder does not. Raises InputError if nothing in `source` can be used.
    """
    if isinstance(source, pd.DataFrame):
        with tempfile.TemporaryDirectory() as folder:
            write_table(source, file := Path(folder, "frame.csv"))
            return import_results(file, name, testbed, workload, shaping, test, duration, progress)
    conditions = {
        "testbed": testbed and checked_name(testbed),
        "workload": workload and checked_name(workload.lower()),
        "shaping": shaping and _shaping_label(shaping),
    }
    if test:
        parse_test(test, 1)
    seconds = None if duration is None else PARSERS["duration_sec"](duration)
    given = {key: value for key, value in conditions.items() if value}
    imported = import_path(open_store(), Path(source), checked_name(name), given, test, seconds, progress)
    outcomes = imported.outcomes
    if (outcomes["status"] == Status.LEFT_OUT).all():
        reasons = [f"\n  {place}: {detail}" for place, _, detail in outcomes.head(20).to_numpy()]
        reasons += [f"\n  and {len(outcomes) - 20:,} more"] * (len(outcomes) > 20)
        empty = " it holds no pub_0.csv or sub_<n>.csv, and no .csv or .parquet table"
        raise InputError(f"nothing was imported from {source}:{''.join(reasons) or empty}")
    return imported


def _shaping_label(text: str) -> str:
    from ddsq.spec.link import Shaping
    from ddsq.spec.settings import validate

    pairs = [pair.partition("=") for pair in re.split(r"[\s,]+(?=[\w-]+=)", text.strip()) if pair != "none"]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"shaping is none, or settings such as 'rate=100mbit loss=1%', not {text!r}")
    return validate({key: value for key, _, value in pairs}, Shaping, "shaping").label


def load(name: str, where: Mapping[str, str] | None = None, trusted: bool = False) -> pd.DataFrame:
    """One row for each test. With `trusted`, the values that models leave out are NaN."""
    store = open_store()
    rows = matching(attributed(store, name, load_dataset(store, name)), name, where or {})
    return trusted_values(rows, pool=True) if trusted else rows


def export(name: str, path: str | Path, where: Mapping[str, str] | None = None) -> int:
    """Write the dataset as `.csv` or `.parquet`, and count its rows. Importing the file loses nothing."""
    rows = load(name, where)
    write_table(rows, path)
    return len(rows)


def datasets() -> pd.DataFrame:
    """One row for each dataset in the store."""
    store, listed = open_store(), []
    for name in dataset_names(store):
        rows = attributed(store, name, load_dataset(store, name, [*PARAMETERS, *CONDITIONS, "source"]))
        conditions = (", ".join(sorted(rows[column].unique())) for column in CONDITIONS)
        listed.append((name, len(rows), len(rows.drop_duplicates(list(PARAMETERS))), *conditions))
    return pd.DataFrame(listed, columns=["name", "tests", "configurations", *CONDITIONS])


def rebuild(name: str, progress: Progress | None = None) -> "Rebuilt":
    """Work out every row again from the raw output that the store keeps."""
    from ddsq.importing import rebuilding

    return rebuilding.rebuild(open_store(), name, progress)


def convert(config: str | Path, folder: str | Path, force: bool = False) -> "Converted":
    """Write `folder/campaigns/*.toml` and `folder/testbeds/*.toml` from an AutoPerf config.

    A file that is there with other content is an InputError, unless `force`.
    """
    from ddsq.autoperf.conversion import convert_config

    return convert_config(Path(config), Path(folder), force)

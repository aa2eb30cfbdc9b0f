"""Bring results in from Python, and convert AutoPerf's configs."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ddsq.api.context import open_store
from ddsq.errors import InputError
from ddsq.importing.importer import Imported, import_source
from ddsq.importing.rows import ImportOptions, ImportOutcome, ImportStatus
from ddsq.importing.sources import open_source, single_file
from ddsq.jobs import Progress
from ddsq.spec.link import Shaping
from ddsq.spec.names import checked_name
from ddsq.spec.standard import DURATION_SEC
from ddsq.spec.tests import parse_autoperf_name
from ddsq.store.packs import is_pack, restore_pack
from ddsq.store.store import Store
from ddsq.tables.files import frame_to_parquet

if TYPE_CHECKING:
    from ddsq.autoperf.conversion import Converted

_REASONS_SHOWN = 20


def import_results(
    source: str | Path | pd.DataFrame,
    name: str | None = None,
    testbed: str | None = None,
    workload: str | None = None,
    shaping: str | None = None,
    test: str | None = None,
    duration: str | int | None = None,
    progress: Progress | None = None,
    *,
    parameters: Iterable[str] = (),
    metrics: Iterable[str] = (),
) -> Imported:
    """Add the results in a folder, an archive, a table file or a frame to the dataset `name`, or restore a pack.

    `parameters` and `metrics` name the columns of a table of your own, as in `"size:B:load"` and
    `"latency:ms:lower-is-better"`; later tables for the same dataset need neither. Importing twice adds
    nothing; giving another `testbed`, `workload` or `shaping` relabels the results. `test` names a test
    whose folder does not. Raises InputError if nothing in `source` can be used.
    """
    store = open_store()
    options = ImportOptions(
        duration_sec=None if duration is None else int(DURATION_SEC.checked(duration) or 0),
        workload=workload and checked_name(workload.lower()),
        parameters=_names(parameters),
        metrics=_names(metrics),
    )
    given = {
        "testbed": testbed and checked_name(testbed),
        "workload": options.workload,
        "shaping": shaping and Shaping.parse(shaping).label,
    }
    conditions = {key: value for key, value in given.items() if value}
    if not isinstance(source, str | Path | pd.DataFrame):
        raise InputError(f"results come as a path or a pandas frame, not as a {type(source).__name__}")
    if not isinstance(source, pd.DataFrame) and is_pack(path := Path(source).expanduser()):
        if conditions or test or any(options):
            raise InputError(f"{source} is a pack, which is restored as it is; give nothing but --name")
        return _restore(store, path, name)
    if name is None:
        raise InputError("give the dataset a name, with --name")
    if test:
        parse_autoperf_name(test, 1)
    if isinstance(source, pd.DataFrame):
        where, opened = "the frame", nullcontext(single_file("frame", frame_to_parquet(source)))
    else:
        where, opened = str(source), open_source(Path(source), skip=store.location)  # type: ignore[assignment]
    with opened as files:
        imported = import_source(store, files, checked_name(name), conditions, options, test, progress)
    if (imported.outcomes["status"] == ImportStatus.LEFT_OUT).all():
        raise InputError(f"nothing was imported from {where}:{_reasons(imported.outcomes)}")
    return imported


def _names(columns: Iterable[str] | None) -> list[str]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str) else list(map(str, columns))


def _reasons(outcomes: pd.DataFrame) -> str:
    if outcomes.empty:
        return " it holds no output of Perftest, and no .csv, .parquet or .xlsx table"
    reasons = [f"\n  {place}: {detail}" for place, _, detail in outcomes.head(_REASONS_SHOWN).to_numpy()]
    if len(outcomes) > _REASONS_SHOWN:
        reasons.append(f"\n  and {len(outcomes) - _REASONS_SHOWN:,} more")
    return "".join(reasons)


def _restore(store: Store, path: Path, name: str | None) -> Imported:
    restored = restore_pack(store, path, name)
    statuses = pd.Series([ImportStatus.TAKEN, ImportStatus.PRESENT])
    statuses = statuses.repeat([restored.added, restored.results - restored.added])
    outcomes = [ImportOutcome(path.name, status) for status in statuses]
    return Imported(
        restored.added,
        pd.DataFrame(outcomes, columns=ImportOutcome._fields, dtype="str"),
        [],
        restored.name,
        [],
    )


def convert(config: str | Path, folder: str | Path, force: bool = False) -> "Converted":
    """Write `folder/campaigns/*.toml` and `folder/testbeds/*.toml` from an AutoPerf config.

    A file that is there with other content is an InputError, unless `force`.
    """
    from ddsq.autoperf.conversion import convert_config
    from ddsq.queue.consent import trust_testbed

    converted = convert_config(Path(config), Path(folder), force)
    for path in converted.testbeds:
        trust_testbed(path)  # it holds no command
    return converted

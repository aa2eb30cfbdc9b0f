"""Checks every file of a dataset, and works its rows out again from the raw output that the store keeps."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.bundles import BundleEntry, read_bundle
from ddsq.importing.reading import reread
from ddsq.jobs import Progress
from ddsq.spec.units import counted
from ddsq.store import conversion, moving, parts, schema
from ddsq.store.checks import DamagedFileError
from ddsq.store.contents import Kind, StoredFile, bundle_checksum, own_files
from ddsq.store.damage import DamageReport
from ddsq.store.datasets import missing_dataset
from ddsq.store.mending_records import mend_records
from ddsq.store.mending_rows import check_parts, replace_rows
from ddsq.store.run_results import summarise_run
from ddsq.store.schema import Rows
from ddsq.store.store import Store

#: Runs are turned into a table this many at a time.
_RUNS_AT_ONCE = 100


class Rebuilt(NamedTuple):
    rebuilt: int
    restored: int  #: those of them that the dataset had lost
    problems: list[str]  #: what could not be mended
    changed: int  #: those of them whose stored values were not what the raw output gives
    mended: list[str]  #: the damaged files that cost nothing


def rebuild(store: Store, name: str, progress: Progress | None = None) -> Rebuilt:
    """Rows are replaced where they stand and no file is lost, so it can be interrupted and a campaign may run."""
    parts.list_parts(store, name)  # refuses a later format, and a dataset that is being moved
    if not moving.exists(store, name):
        raise missing_dataset(store, name)
    report = DamageReport(store, name)
    mend_records(report)
    found = check_parts(store, name)
    fresh = list(_from_raw_output(report, progress))
    counts = replace_rows(report, found, schema.merged(fresh) if fresh else None)
    return Rebuilt(counts.rebuilt, counts.restored, report.problems, counts.changed, report.mended)


def _from_raw_output(report: DamageReport, progress: Progress | None) -> Iterator[Rows]:
    """Where two files give the same row, the later is a later revision: an import that relabelled it."""
    runs, bundles = (own_files(report.store, report.name, kind) for kind in (Kind.RUN, Kind.BUNDLE))
    batches = [runs[start : start + _RUNS_AT_ONCE] for start in range(0, len(runs), _RUNS_AT_ONCE)]
    done = 0
    for batch in (*batches, *([bundle] for bundle in bundles)):
        if batch[0].kind is Kind.RUN:
            yield from _rows_of_runs(report, batch)
        else:
            with _unusable_noted(report, batch[0]):
                yield from _rows_of_bundle(report, batch[0])
        done += len(batch)
        if progress:
            progress(done, len(runs) + len(bundles))


@contextmanager
def _unusable_noted(report: DamageReport, file: StoredFile) -> Iterator[None]:
    try:
        yield
    except DamagedFileError:
        report.give_up(file.path, "nothing can restore raw output, but any stored row that it gave is kept")
    except InputError as error:
        report.problems.append(
            f"{file.path} gives no result any more; any stored row stays as it was: {error}"
        )


def _rows_of_runs(report: DamageReport, files: list[StoredFile]) -> Iterator[Rows]:
    rows, declared = [], []
    for file in files:
        with _unusable_noted(report, file):
            run, _, row = summarise_run(report.store.read(file.path), report.store.where(file.path))
            rows.append(row)
            declared.append((run.started_at, {run.workload: run.declarations}))
    if rows:
        newest_first = (each for _, each in sorted(declared, key=lambda pair: pair[0], reverse=True))
        frame = pd.DataFrame(sorted(rows, key=lambda row: row["measured_at"]))
        yield _stamped(frame, schema.united_by_workload(newest_first))


def _stamped(frame: pd.DataFrame, declarations: schema.ByWorkload) -> Rows:
    now = time.time_ns()
    return conversion.to_rows(frame, declarations, now, now)


def _rows_of_bundle(report: DamageReport, file: StoredFile) -> Iterator[Rows]:
    frames, declared = [], []
    for entry in read_bundle(report.store, file.path):
        frame, declarations = _as_imported(entry, check_ids=not bundle_checksum(file.path))
        if lost := sorted(entry.rows.keys() - set(frame.get("place", ()))):
            report.problems.append(
                f"{file.path} no longer gives {counted(len(lost), 'result')} as imported, such as {lost[0]}; "
                "any stored row stays as it was"
            )
        if len(frame):
            frames.append(frame)
            declared.append(declarations)
    if frames:
        yield _stamped(pd.concat(frames, ignore_index=True), schema.united_by_workload(declared))


def _as_imported(entry: BundleEntry, check_ids: bool) -> tuple[pd.DataFrame, schema.ByWorkload]:
    """The entry's rows, with the ids and labels that the import gave them.

    An id holds a digest of the measurements, which stands in for the checksum of a bundle that has none.
    """
    found = reread(entry)
    if found.frame.empty:
        return found.frame, {}
    frame = found.frame[found.frame["place"].isin(list(entry.rows))].reset_index(drop=True)
    given = pd.DataFrame([entry.rows[place] for place in frame["place"]], index=frame.index)
    if check_ids and len(frame):
        intact = [
            kept.startswith(read) for kept, read in zip(given["result_id"], frame["result_id"], strict=True)
        ]
        frame, given = frame[intact], given[intact]
    if frame.empty:
        return frame, {}
    first = next(iter(found.declarations))
    read_as = frame.get("workload", pd.Series(first, frame.index)).fillna(first)
    labelled = given.get("workload", read_as).fillna(read_as)
    declarations = {
        workload: found.declarations.get(workload) or found.declarations[original]
        for workload, original in set(zip(labelled, read_as, strict=True))
    }
    replaced = list(given.columns)
    if "shaping" in given:
        replaced += _link_columns_of(declarations)
    kept = frame.drop(columns=[*replaced, "workload"], errors="ignore")
    return pd.concat([kept, given.assign(workload=labelled)], axis=1), declarations


def _link_columns_of(declarations: schema.ByWorkload) -> list[str]:
    """Those that a `shaping` label stands for."""
    return conversion.LINK_NAMES if all(map(conversion.has_link, declarations.values())) else []

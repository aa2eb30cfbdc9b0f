"""Checks and mends all of a dataset but its rows and their raw output."""

import re
from contextlib import suppress

from ddsq.store.checks import DamagedFileError
from ddsq.store.contents import Kind, StoredFile, check_content, own_files
from ddsq.store.damage import DamageReport
from ddsq.store.records import campaign_path, load_campaign
from ddsq.store.run import Run, read_manifest, run_from_record, without_output
from ddsq.store.store import MARKER, Store

_KINDS = (Kind.RECORD, Kind.FAILED_RUN, Kind.FAILED_RUN_RECORD, Kind.EXCLUSION, Kind.MODEL, Kind.MODEL_CHOICE)


def mend_records(report: DamageReport) -> None:
    """Raises LaterFormatError."""
    _mend_identity(report)
    for file in own_files(report.store, report.name, *_KINDS):
        try:
            _check(report.store, file)
        except FileNotFoundError:
            continue
        except DamagedFileError:
            _mend(report, file)


def _mend_identity(report: DamageReport) -> None:
    store = report.store
    try:
        store.identity()
    except DamagedFileError:
        legible = re.search(rb'"([0-9a-f]{32})"', store.read(MARKER))
        report.mend(MARKER, "if CPU workers now refuse the store, start one with --adopt")
        if legible:
            store.write_json(MARKER, {"id": legible[1].decode()})
        else:
            store.create_identity()


def _check(store: Store, file: StoredFile) -> None:
    """Beyond its checksum, since a record of format 1 has none."""
    check_content(store, file, store.read(file.path), store.where(file.path))
    if file.path == campaign_path(file.dataset):
        load_campaign(store, file.dataset)
    if file.kind is Kind.FAILED_RUN_RECORD and (packed := _packed_run(store, file.path)):
        recorded = run_from_record(store.read_json(file.path), file.path)
        packed.failure = packed.failure or recorded.failure
        packed.campaign = recorded.campaign  # a retry after a rename records the new name
        if packed != recorded:
            raise DamagedFileError(file.path)


def _packed_run(store: Store, record_path: str) -> Run | None:
    """The manifest in the zip beside a failure's record."""
    try:
        return read_manifest(store.read(record_path.removesuffix("json") + "zip"))
    except (FileNotFoundError, DamagedFileError):
        return None


def _mend(report: DamageReport, file: StoredFile) -> None:
    if file.kind is Kind.FAILED_RUN_RECORD:
        _rewrite_failure(report, file.path)
    elif file.kind is Kind.FAILED_RUN:
        _replace_failed_run(report, file.path)
    elif file.kind is Kind.EXCLUSION:
        report.give_up(file.path, "the results that it excluded count again, until you exclude them anew")
    elif file.path == campaign_path(report.name):
        report.give_up(file.path, "submit the campaign's file again, which measures only what is missing")
    elif file.kind is Kind.RECORD:
        report.mend(file.path, "the campaign works it out again")
    else:
        report.mend(file.path, f"`ddsq train {report.name}` makes the model again")


def _rewrite_failure(report: DamageReport, path: str) -> None:
    run = _packed_run(report.store, path)
    if not run:
        report.give_up(path, "that test no longer counts as failed, and the next `ddsq submit` runs it again")
        return
    run.failure = run.failure or "its output could not be summarised"
    report.mend(path, "it was written again from the run's output")
    report.store.write_json(path, run.as_record())


def _replace_failed_run(report: DamageReport, path: str) -> None:
    """The failure still counts, and can be shown and retried."""
    report.give_up(path, "the output of that failed run is lost")
    with suppress(DamagedFileError):
        if record := report.store.read_json(path.removesuffix("zip") + "json"):
            report.store.write(path, without_output(run_from_record(record, path)))

"""Looking after datasets from Python: one test in full, exclusions, renaming, removing and packing."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ddsq.api.context import open_store
from ddsq.errors import InputError
from ddsq.spec.names import checked_name
from ddsq.store import moving
from ddsq.store.datasets import missing_dataset
from ddsq.store.exclusions import add_exclusion, lift_exclusions
from ddsq.store.records import load_campaign

if TYPE_CHECKING:
    import pandas as pd

    from ddsq.importing.details import Details
    from ddsq.store.choosing import Moment
    from ddsq.store.history import History


class Excluded(NamedTuple):
    ids: list[str]  #: of the results and failures that were excluded, or with `undo` brought back
    left: int  #: how many now count
    queued: int = 0  #: with `again`, how many tests the campaign now has to run


def show(name: str, test: str) -> "Details":
    """One test's settings, results, notes and series over time. `test` is its id or name."""
    from ddsq.importing.details import details_of

    return details_of(open_store(), name, test)


def list_tests(name: str) -> "pd.DataFrame":
    """The id, settings and time of every result and failure, with its `failure` and why it was `excluded`."""
    from ddsq.spec.declarations import across_workloads
    from ddsq.spec.frames import varying
    from ddsq.store.history import load_history

    history = load_history(open_store(), name, outline=True)
    rows = history.with_reasons()
    shown = dict.fromkeys(
        ["result_id", *varying(rows, across_workloads(history.declarations).names), "measured_at"]
    )
    failures = {result_id: run.failure for result_id, run in history.failures.items()}
    return rows[list(shown)].assign(failure=rows["result_id"].map(failures), excluded=rows["excluded"])


def exclude(
    name: str,
    tests: str | Iterable[str] = (),
    reason: str | None = None,
    *,
    since: "Moment | None" = None,
    until: "Moment | None" = None,
    where: Mapping[str, object] | Iterable[str] | None = None,
    again: bool = False,
    undo: bool = False,
) -> Excluded:
    """Take the results and failures that meet all that is given out of models and answers. Their rows stay.

    `tests` are ids or names, and `where` holds conditions such as `testbed=attic` or `sub_count>=10`.
    With `again` the campaign measures them anew. `undo` brings back those that match, and have this `reason`
    if one is given; with nothing else, all. Raises InputError if none matches.
    """
    from ddsq.store.history import load_history

    store, tests, reason = (
        open_store(),
        [tests] if isinstance(tests, str) else list(tests),
        (reason or "").strip(),
    )
    if undo and again:
        raise InputError("--undo brings results back, so they need not be measured --again")
    if not undo and not (tests or where or since is not None or until is not None):
        raise InputError("say which results to exclude: give their ids, --since, --until or --where")
    if not undo and not reason:
        raise InputError("say why, as in --reason 'a backup was running'")
    history = load_history(store, name)
    if again and not load_campaign(store, name):
        raise InputError(f"{name} was only imported, so it has no testbed to measure them again on")
    ids, excluded = _chosen(history, name, tests, since, until, where), history.exclusions
    if undo:
        ids = [each for each in ids if each in excluded and reason in ("", excluded[each].reason)]
        if not ids:
            raise InputError(
                f"none of those is excluded from {name}; `ddsq exclude {name}` lists those that are"
            )
        lift_exclusions(store, name, set(map(history.member, ids)))
        return Excluded(ids, len(history.rows) - len(excluded) + len(ids))
    add_exclusion(store, name, set(map(history.member, ids)), reason, again)
    done = Excluded(ids, len(history.rows) - len({*excluded, *ids}))
    if not again:
        return done
    from ddsq.api.campaigns import queue_missing

    return done._replace(queued=queue_missing(name).remaining)


def _chosen(
    history: "History",
    name: str,
    tests: list[str],
    since: "Moment | None",
    until: "Moment | None",
    where: Mapping[str, object] | Iterable[str] | None,
) -> list[str]:
    from ddsq.spec.declarations import across_workloads
    from ddsq.store import choosing

    rows = history.rows
    if tests:
        rows = rows[rows["result_id"].isin(choosing.ids_named(rows, name, tests))]
    if where:
        rows = choosing.meeting(rows, across_workloads(history.declarations), name, where)
    if len(rows) and (since is not None or until is not None):
        rows = choosing.running_between(rows, name, since, until)
    if rows.empty:
        raise InputError(f"no result in {name} meets all of those conditions")
    return list(rows["result_id"])


def rename(name: str, new_name: str) -> None:
    """With its models, records and queue. If it is interrupted, call it again. Raises QueueError while it runs."""
    from ddsq.api.campaigns import rename_campaign

    store = open_store()
    moving.check_renaming(store, checked_name(name), checked_name(new_name))
    rename_campaign(name, new_name)
    moving.rename_dataset(store, name, new_name)


def remove(name: str) -> int:
    """Delete a dataset for good, with its raw output, models, records and queue, and count the files.

    Unlike the command, it does not ask. If it is interrupted, call it again. Raises QueueError while it runs.
    """
    from ddsq.api.campaigns import forget_campaign

    store = open_store()
    if not moving.exists(store, name):
        raise missing_dataset(store, name)
    forget_campaign(name)
    return moving.remove_dataset(store, name)


def pack(name: str, path: str | Path | None = None) -> Path:
    """Write one file, by default `NAME.ddsq`, from which `import_results` restores the whole dataset."""
    from ddsq.store.packs import write_pack

    target = Path(path or f"{checked_name(name)}.ddsq").expanduser()
    write_pack(open_store(), name, target)
    return target

"""Finds the tests that a user means: by id or name, by when they ran, or by a condition."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from difflib import get_close_matches

import pandas as pd

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.tests import parse_autoperf_name
from ddsq.spec.units import SECONDS, quantity
from ddsq.spec.verdicts import measured
from ddsq.store.columns import DESCRIPTION, OWN_RUN
from ddsq.store.selection import matching

#: A moment, as a datetime or date, or typed: `2026-03-14`, `2026-03-14 22:00`, `2026-03-14T22:00Z`, `3h`.
Moment = str | datetime | date


def named(rows: pd.DataFrame, name: str, typed: str) -> pd.DataFrame:
    """The row with this id; else the repeats of the test with this name, or what was imported from this place.

    The start of an id will do if only one test has it. Raises InputError if there is none.
    """
    spellings = [typed.strip()]
    with suppress(InputError):
        test = parse_autoperf_name(typed)
        spellings.append(test.id if "." in typed else test.name)
    for column in ("result_id", "test", "source"):
        for found in (
            rows[column] == spellings[0],
            rows[column].str.upper().isin([*map(str.upper, spellings)]),
        ):
            if found.any() and not (column == "source" and spellings[0].lower() == OWN_RUN):
                return rows[found]
    begun = rows[rows["result_id"].str.upper().str.startswith(spellings[0].upper())]
    tests = begun["test"].fillna(begun["result_id"]).unique().tolist()
    if len(tests) == 1 and spellings[0]:
        return begun
    if tests:
        raise InputError(
            f"{len(tests):,} tests of {name} start with {typed!r}, such as {' and '.join(tests[:2])}"
        )
    ids = rows["result_id"].tolist()
    close = get_close_matches(typed, ids[-2000:], 1)
    way_out = (
        f"did you mean {close[0]}?"
        if close
        else f"an id looks like {ids[0]}, and `ddsq show {name}` lists them"
    )
    raise InputError(f"{name} has no test {typed}; {way_out}")


def ids_named(rows: pd.DataFrame, name: str, tests: Iterable[str]) -> set[str]:
    """The `result_id`s of all that `named` finds."""
    known, ids = set(rows["result_id"].tolist()), set[str]()
    for test in tests:
        ids.update([test] if test in known else named(rows, name, test)["result_id"])
    return ids


def parse_moment(typed: Moment, end_of_day: bool = False) -> datetime:
    """In this machine's time zone unless it names one. A length of time means so long ago. Raises InputError."""
    text = str(typed).strip()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            return datetime.now(UTC) - timedelta(seconds=quantity(text.removesuffix(" ago"), SECONDS, None))
        except (InputError, OverflowError):
            raise InputError(
                f"{text!r} is not a time such as 2026-03-14, '2026-03-14 22:00', 2026-03-14T21:00Z or 3h (ago)"
            ) from None
    if end_of_day and re.fullmatch(r"[\d-]+", text):
        moment += timedelta(days=1, microseconds=-1)
    return moment.astimezone(UTC)


def running_between(
    rows: pd.DataFrame, name: str, since: Moment | None, until: Moment | None
) -> pd.DataFrame:
    """Those that ran at some moment from `since` to `until`. Raises InputError if none did."""
    started = pd.to_datetime(rows["measured_at"], utc=True, format="ISO8601", errors="coerce")
    ended = started + pd.to_timedelta(rows["run_sec"].fillna(0), "s")
    within = started.notna()
    if since is not None:
        within &= ended >= parse_moment(since)
    if until is not None:
        within &= started <= parse_moment(until, end_of_day=True)
    if started.isna().all():
        raise InputError(
            f"those results in {name} were imported with no time; choose them by id or with --where"
        )
    if not within.any():
        first, last = (
            f"{each.to_pydatetime().astimezone():%Y-%m-%d %H:%M %Z}" for each in (started.min(), ended.max())
        )
        raise InputError(f"no test of {name} ran at that time; they ran from {first} to {last}")
    return rows[within]


def meeting(
    rows: pd.DataFrame,
    declarations: Declarations,
    name: str,
    conditions: Mapping[str, object] | Iterable[str],
) -> pd.DataFrame:
    """Those that meet all, such as `testbed=attic`, `sub_count>=10` and `p99>1s`. Raises InputError."""
    if isinstance(conditions, Mapping):
        return matching(rows, declarations, name, conditions)
    for text in [conditions] if isinstance(conditions, str) else conditions:
        column, equals, value = text.partition("=")
        if equals and column.strip() in DESCRIPTION:
            rows = matching(rows, declarations, name, {column: value})
            continue
        bounds, constraints = parse_requirements(text, declarations)
        for bound in bounds:
            rows = rows[bound.met_by(measured(rows, bound.column))]
        for constraint in constraints:
            rows = rows[constraint.mask(rows[constraint.parameter.name])]
    return rows

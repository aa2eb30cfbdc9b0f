"""Which files belong to which test, in every layout that AutoPerf and its forerunners have used."""

import functools
import re
from collections import defaultdict
from typing import NamedTuple

from ddsq.errors import InputError
from ddsq.importing.sources import ARCHIVE_ENDINGS, MAX_FILE_BYTES, File, Source
from ddsq.store.rows import Outcome, Status
from ddsq.workloads.perftest.measurement import participant
from ddsq.workloads.perftest.output import role_in

NOT_RESULTS = {"leftovers", "logs", "__macosx"}
TABLE_ENDINGS = (".csv", ".tsv", ".parquet")
_NAME = re.compile(r"(?<![a-z0-9])(?:\d+s[a-z]*_)?\d+b_\d+p[a-z]*_\d+s[a-z]*_\w+?dur_\d+lc", re.IGNORECASE)
_REPEAT = re.compile(r"(?:run|repeat)[_ -]?(\d{1,6})(?!\d).*", re.IGNORECASE)
_MACHINE = re.compile(r"vm_?\d+|.*_output", re.IGNORECASE)


class Label(NamedTuple):
    """All that is known of some files besides their content."""

    place: str
    test: str | None
    repeat: int
    raw: bool  #: participants' output, as against one table


class Unit(NamedTuple):
    label: Label
    files: dict[str, File]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


def find_units(source: Source, test: str | None) -> tuple[list[Unit], list[Outcome]]:
    """What to read, in order, and what is passed over. `test` names a test whose folder does not."""
    files = sorted(source.files, key=lambda file: file.path)
    if source.single and not participant(files[0].path[0]):
        return [_single_file(source, test)], []
    folders: dict[tuple[str, ...], dict[str, File]] = defaultdict(dict)
    tables, passed = [], []
    for file in files:
        *folder, name = file.path
        if name.startswith(".") or NOT_RESULTS.intersection(map(str.lower, folder)):
            continue
        if participant(name):
            depth = len(folder) - bool(folder and _MACHINE.fullmatch(folder[-1]) and not _test_in(folder[-1]))
            folders[file.path[:depth]]["/".join(file.path[depth:])] = file
        elif name.lower().endswith(TABLE_ENDINGS):
            tables.append(Unit(_label(source, file.path, raw=False), {name: file}))
        elif name.lower().endswith(ARCHIVE_ENDINGS):
            passed.append(Outcome("/".join(file.path), Status.LEFT_OUT, "an archive; import it by itself"))
    units = [Unit(_label(source, folder, raw=True), found) for folder, found in folders.items()]
    # A table beside the output that it was made from would count each test twice.
    measured = {(unit.label.test, unit.label.repeat) for unit in units}
    per_test = bool(units) or any(table.label.test for table in tables)
    for table in sorted(tables, key=lambda table: not table.label.place.endswith(".parquet")):
        label = table.label
        if label.test and (label.test, label.repeat) in measured and units[0].label.raw:
            passed.append(Outcome(label.place, Status.LEFT_OUT, "the test's raw output was read instead"))
        elif per_test and not label.test:
            passed.append(Outcome(label.place, Status.LEFT_OUT, "a table beside tests; import it by itself"))
        else:
            units.append(table)
    return _named(units, test) if test else units, passed


def _single_file(source: Source, test: str | None) -> Unit:
    """What it is shows only in its content."""
    file = source.files[0]
    role = role_in(file.read()) if file.size <= MAX_FILE_BYTES else None
    label = _label(source, file.path, raw=bool(role))
    return Unit(label._replace(test=test or label.test), {f"{role}_0.csv" if role else file.path[0]: file})


@functools.lru_cache(maxsize=256)
def _test_in(name: str) -> str | None:
    """In one spelling, so that `5P` and `5pub` compare equal."""
    match = _NAME.search(name)
    short = match and re.sub(r"(?<=\d)([ps])(?:ub|ec)s?_", r"\1_", match[0], flags=re.IGNORECASE)
    return short.upper() if short else None


def _label(source: Source, path: tuple[str, ...], raw: bool) -> Label:
    names = (*source.above, *path)[::-1]
    test = next(filter(None, map(_test_in, names)), None)
    repeat = next(filter(None, map(_REPEAT.fullmatch, names[:3])), None)
    place = "/".join(path or source.above[-1:])
    return Label(place.encode(errors="replace").decode(), test, int(repeat[1]) if repeat else 1, raw)


def _named(units: list[Unit], test: str) -> list[Unit]:
    """`test` goes to those without a name or, if all have one, to all; either way they must be one test."""
    chosen = [unit.label for unit in units if not unit.label.test] or [unit.label for unit in units]
    cases = {
        tuple(part for part in label.place.split("/") if not _REPEAT.fullmatch(part)) for label in chosen
    }
    if len(cases) > 1:
        raise InputError(
            f"--test names one test, but there are {len(cases)} here, such as {chosen[0].place} and "
            f"{chosen[-1].place}; import them one at a time, or name each folder after its test"
        )
    return [
        unit._replace(label=unit.label._replace(test=test)) if unit.label in chosen else unit
        for unit in units
    ]

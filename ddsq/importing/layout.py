"""Which files belong to which test, in AutoPerf's layouts and in other people's."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddsq.errors import InputError
from ddsq.importing.participants import TEXT_ENDINGS, parse_file_name
from ddsq.importing.rows import ImportOutcome, ImportStatus
from ddsq.importing.sources import ARCHIVE_ENDINGS, UNREADABLE, File, Source
from ddsq.workloads.perftest.blocks import Side
from ddsq.workloads.perftest.output import HEAD_BYTES, side_in

NOT_RESULTS = {"leftovers", "__macosx"}
TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods")
_NAME = re.compile(r"(?<![a-z0-9])(?:\d+s[a-z]*_)?\d+b_\d+p[a-z]*_\d+s[a-z]*_\w+?dur_\d+lc", re.IGNORECASE)
_REPEAT = re.compile(r"(?:run|repeat)[_ -]?(\d{1,6})(?!\d).*", re.IGNORECASE)
_MACHINE = re.compile(r"vm_?\d+|.*_output|(pub|sub)(lisher|scriber)?s?", re.IGNORECASE)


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


def find_units(source: Source, test: str | None, tables_only: bool) -> tuple[list[Unit], list[ImportOutcome]]:
    """What to read, in order, and what is passed over. `test` names a test whose folder does not."""
    if source.single and (tables_only or not _is_plainly_named(source.files[0].path[0])):
        return [_single_file(source, test, tables_only)], []
    outputs, tables, passed = [], [], []

    def pass_over(place: str, why: str) -> None:
        passed.append(ImportOutcome(place, ImportStatus.LEFT_OUT, why))

    for file in _possible_results(source):
        name = file.path[-1]
        if not tables_only and (side := _side_of(file)):
            outputs.append((file, side))
        elif name.lower().endswith(TABLE_ENDINGS):
            tables.append(Unit(_label(source, file.path, raw=False), {_place((name,)): file}))
        elif name.lower().endswith(ARCHIVE_ENDINGS):
            pass_over(_place(file.path), "an archive; import it by itself")
    units = [Unit(_label(source, folder, raw=True), files) for folder, files in _by_folder(outputs).items()]
    # A table beside the output that it was made from would count each test twice.
    measured = {(unit.label.test, unit.label.repeat) for unit in units}
    per_test = bool(units) or (not tables_only and any(table.label.test for table in tables))
    for table in sorted(tables, key=lambda table: not table.label.place.endswith(".parquet")):
        label = table.label
        if label.test and (label.test, label.repeat) in measured:
            pass_over(label.place, "the test's raw output was read instead")
        elif per_test and not label.test:
            pass_over(label.place, "a table beside tests; import it by itself")
        else:
            units.append(table)
    return _named(units, test) if test else units, passed


def _possible_results(source: Source) -> Iterator[File]:
    """AutoPerf keeps what the machines printed besides results in `logs/`. Other people keep results there."""
    tests = {file.path[:-1] for file in source.files if _is_plainly_named(file.path[-1])}
    for file in sorted(source.files, key=lambda file: file.path):
        folders = [name.lower() for name in file.path[:-1]]
        beside_a_test = "logs" in folders and file.path[: folders.index("logs")] in tests
        if not (file.path[-1].startswith((".", "~$")) or NOT_RESULTS.intersection(folders) or beside_a_test):
            yield file


def _is_plainly_named(name: str) -> bool:
    parsed = parse_file_name(name)
    return parsed is not None and not parsed.prefixed


def _side_of(file: File) -> Side | None:
    """By its name or else by how it starts, if it is Perftest's output."""
    name = file.path[-1].lower()
    if parsed := parse_file_name(name):
        return parsed.side
    if name.endswith(TEXT_ENDINGS) or not re.search(r"\.[a-z]\w*$", name):
        with suppress(*UNREADABLE):
            return side_in(file.read(HEAD_BYTES))
    return None


def _by_folder(outputs: list[tuple[File, Side]]) -> dict[tuple[str, ...], dict[str, File]]:
    """A test may have a folder for each machine or side."""
    sides = defaultdict(set)
    for file, side in outputs:
        sides[file.path[:-1]].add(side)
    siblings = defaultdict(list)
    for folder, found in sides.items():
        siblings[folder[:-1]].append(" ".join(sorted(found)))
    one_sided = {
        parent
        for parent, found in siblings.items()
        if parent not in sides
        and len(found) > 1
        and found.count("pub") == 1 == len(found) - found.count("sub")
    }
    folders: dict[tuple[str, ...], dict[str, File]] = defaultdict(dict)
    for file, _ in outputs:
        folder = file.path[:-1]
        is_part = bool(folder) and (_MACHINE.fullmatch(folder[-1]) or folder[:-1] in one_sided)
        if is_part and not _test_in(folder[-1]) and not _REPEAT.fullmatch(folder[-1]):
            folder = folder[:-1]
        folders[folder][_place(file.path[len(folder) :])] = file
    return folders


def _single_file(source: Source, test: str | None, is_table: bool) -> Unit:
    """What it is shows only in its content."""
    file = source.files[0]
    side = None if is_table else side_in(file.read(HEAD_BYTES))
    label = _label(source, file.path, raw=bool(side))
    return Unit(label._replace(test=test or label.test), {f"{side}_0.csv" if side else label.place: file})


def _place(path: tuple[str, ...]) -> str:
    """The bytes of a name that are not UTF-8 are shown as escapes."""
    return os.fsencode("/".join(path)).decode(errors="backslashreplace")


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
    return Label(_place(path or source.above[-1:]), test, int(repeat[1]) if repeat else 1, raw)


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

"""Perftest's CSV line by line: with messages mixed in, without headers, or saved by a spreadsheet."""

import csv
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ddsq.workloads.perftest.blocks import (
    HEADINGS,
    SUMMARY,
    TITLE,
    Block,
    Side,
    add_summary,
    numbers,
    parse_summary,
    with_cpu,
)

_NUMBERS = re.compile(r'[\s"]*[\d.,;][\d\s.,;"]*(?:-?(?:nan|inf|(?<=,) *-1)[\d\s.,;"]*)*')
_INTERRUPTED = re.compile(r"([\d .,]*)[^\d .,]")
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}[.,]\d{3}\s*")
#: Among padded fields, one or two bare digits can only be the decimals of the field before.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d\d?(?:,|$))")


class Layout(NamedTuple):
    width: int
    columns: tuple[int | None, ...]  #: where each of HEADINGS is
    scale: float = 1  #: to microseconds


#: By their width. `-cpu` adds a column.
_HEADERLESS = {
    "pub": {6: Layout(6, (0, 1, None)), 7: Layout(7, (0, 1, 6))},
    "sub": {8: Layout(8, (0, 4, 2, 6, 7, 1, None)), 9: Layout(9, (0, 4, 2, 6, 7, 1, 8))},
}
#: Whether a summary of each width ends in the CPU use. `-serializationTime` adds three columns.
_SUMMARY_HAS_CPU = {"pub": {10: False, 11: True, 13: False, 14: True}, "sub": {6: False, 7: True}}


def layout_of(header: Sequence[str], side: Side) -> Layout | None:
    """None unless this is the header of this side's rows, as against a summary's."""
    cells = [" ".join(cell.lower().split()) for cell in header]
    names = ["latency" if cell.startswith("latency") else cell for cell in cells]
    columns = tuple(names.index(name) if name in names else None for name in HEADINGS[side])
    if all(column is None for column in columns[1:-1][:2]):
        return None
    return Layout(len(cells), columns, 1e-3 if "latency (ns)" in cells else 1)


class CsvReader:
    """Reads one file."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.blocks: list[Block] = []
        self.layout: Layout | None = None
        self.summary_scale = 1.0
        self.state: Literal["start", "titled", "rows", "summary", "ended"] = "start"
        self.cut = ""  # the first part of a row that a message interrupted

    def read(self, lines: Sequence[str], unterminated: str) -> list[Block]:
        for number, line in enumerate(lines):
            if not line.strip(' \t,;"'):
                continue
            if not _NUMBERS.fullmatch(line):
                self._text(line)
            elif number or not self._starts_mid_row(lines):
                self._numeric(line)
        self._flush()
        if self.state == "summary" and _NUMBERS.fullmatch(unterminated):
            self._add_summary(unterminated)
            if not re.search(r"[.,]\d\d\s*$", unterminated):
                self.blocks[-1].summary.pop("cpu", None)  # it may have been cut short
        return self.blocks

    def _starts_mid_row(self, lines: Sequence[str]) -> bool:
        first, second = (_cells(line) for line in [*lines[:2], lines[0]][:2])
        if len(first) == len(second) and self._summary(lines[0]):
            return False  # a scan
        return len(first) != len(second) or first[0].strip() != second[0].strip()

    def _text(self, line: str) -> None:
        title, lower = TITLE.search(line), line.lower()
        layout = layout_of(_cells(line), self.side) if "(" in line else None
        if title or layout:
            self._flush()
            if title or self.state != "titled":
                self.blocks.append(Block(int(title[1] or title[2]) if title else None, announces_rows=True))
            self.layout, self.state = layout or self.layout, "titled" if title else "rows"
        elif re.search(r"(?:latency|throughput) summary:|(?:length|size) \(bytes\)", lower):
            self._flush()
            self.state, self.summary_scale = "summary", 1e-3 if "(ns)" in lower else 1
        elif (head := _INTERRUPTED.match(line)) and (self.cut or any(map(str.isdigit, head[1]))):
            self.cut += head[1]

    def _numeric(self, line: str) -> None:
        parse = self._summary if self.state == "summary" else self._values
        if self.cut and parse(self.cut + line):
            line, self.cut = self.cut + line, ""
        self._flush()
        if self.state == "summary":
            self._add_summary(line)
        elif not self.layout and len(_cells(line)) in _SUMMARY_HAS_CPU[self.side]:
            self._add_summary(line)
            self.state = "ended"
        else:
            self._add(line)

    def _flush(self) -> None:
        if self.cut.count(",") > 1 and self.state == "summary":
            self._add_summary(self.cut)
        elif "," in self.cut and self.state in ("titled", "rows"):
            self._add(self.cut)
        self.cut = ""

    def _add(self, line: str) -> None:
        if self.state in ("start", "ended"):
            self.blocks.append(Block())
        self.state = "rows"
        self.blocks[-1].add(self._values(line), line)

    def _add_summary(self, line: str) -> None:
        length = numbers(_cells(line)[:1])
        add_summary(self.blocks, int(length[0]) if length else None, self._summary(line), line)

    def _values(self, line: str) -> list[float] | None:
        cells = _cells(line)
        layout = self.layout or _HEADERLESS[self.side].get(len(cells))
        if not layout or len(cells) != layout.width:
            return None
        *wanted, cpu = [None if column is None else cells[column] for column in layout.columns]
        values = None if _is_ambiguous(line, wanted) else numbers(wanted)
        if values and layout.scale != 1:
            values[1] *= layout.scale
        return with_cpu(values, cpu)

    def _summary(self, line: str) -> dict[str, float] | None:
        return summary_of(line, self.side, self.summary_scale)


def summary_of(line: str, side: Side, scale: float = 1) -> dict[str, float] | None:
    """None unless this is the row of a summary."""
    cells = _cells(line)
    has_cpu = _SUMMARY_HAS_CPU[side].get(len(cells))
    wanted = cells[1 : 1 + len(SUMMARY[side])]
    if has_cpu is None or not numbers(cells[:1]) or _is_ambiguous(line, wanted):
        return None
    return parse_summary(side, wanted, cells[-1] if has_cpu else None, scale)


def _is_ambiguous(line: str, cells: Sequence[str | None]) -> bool:
    """From a spreadsheet, 16,973 may be either of two numbers."""
    from_spreadsheet = ";" in line or "\t" in line or '"' in line
    return from_spreadsheet and any(cell and _GROUPED.fullmatch(cell) for cell in cells)


def _cells(line: str) -> list[str]:
    separator = ";" if ";" in line else "\t" if "\t" in line.strip() else ","
    line = line.rstrip(separator + " \t")
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True)) or [line]
    if separator == "," and "." not in line and ",  " in line:
        line = _DECIMAL_COMMA.sub(".", line)
    return line.split(separator)

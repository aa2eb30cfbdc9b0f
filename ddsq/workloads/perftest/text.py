"""Perftest output line by line: CSV with messages mixed in or from a spreadsheet, legacy text, and JSON."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

Role = Literal["pub", "sub"]
#: More unreadable rows than this share, and the rest are no fair sample.
UNREADABLE_SHARE = 0.02
MAX_LINE = 2000

#: What is read of each row: the data length, then the latency or the series of `statistics.SECOND`.
_HEADINGS = {
    "pub": ("length (bytes)", "latency"),
    "sub": ("length (bytes)", "mbps", "samples/s", "lost samples", "lost samples (%)", "total samples"),
}
_JSON_KEYS = {"pub": ("latency",), "sub": ("mbps", "packets/s", "lost", "lost_percent", "packets")}
_LEGACY = {
    "pub": re.compile(r"One.way Latency: *(?P<latency>[\d.]+) *(?P<unit>\S+) +Av", re.IGNORECASE),
    "sub": re.compile(
        r"Packets: *(?P<packets>\d+) +Packets/s: *(?P<rate>\d+) .*? Mbps: *(?P<mbps>[\d.]+) "
        r".*? Lost: *(?P<lost>\d+)(?: *\( *(?P<percent>[\d.]+)%\))?"
    ),
}
_TITLE = re.compile(r"(?:Latency|Throughput) for (\d+) Bytes|New data length is (\d+)", re.IGNORECASE)
_NUMBERS = re.compile(r'[\s"]*[\d.,;][\d\s.,;"]*(?:-?(?:nan|inf)[\d\s.,;"]*)*')
_INTERRUPTED = re.compile(r"([\d .,]*)[^\d .,]")
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}[.,]\d{3}\s*")


class Layout(NamedTuple):
    width: int
    columns: tuple[int | None, ...]  #: where each of `_HEADINGS` is
    scale: float = 1  #: to microseconds


_HEADERLESS = {"pub": Layout(6, (0, 1)), "sub": Layout(8, (0, 4, 2, 6, 7, 1))}
_SUMMARY_WIDTH = {"pub": 10, "sub": 6}


@dataclass
class Block:
    """The rows of one run."""

    length: int | None = None
    rows: list[Sequence[float]] = field(default_factory=list)
    unreadable: int = 0
    example: str = ""

    @property
    def spoilt(self) -> bool:
        return self.unreadable > 2 + UNREADABLE_SHARE * len(self.rows)

    @property
    def remark(self) -> str | None:
        return (
            f"has {self.unreadable:,} unreadable rows, such as {self.example!r}" if self.unreadable else None
        )

    def table(self, role: Role) -> np.ndarray:
        return np.array([] if self.spoilt else self.rows, float).reshape(-1, len(_HEADINGS[role])).T

    def add(self, values: Sequence[float] | None, line: str) -> None:
        if values is None:
            self.unreadable += 1
            self.example = self.example or " ".join(line.split())[:60]
        else:
            self.rows.append(values)
            self.length = self.length or (int(values[0]) if values[0] > 0 else None)


def layout_of(header: Sequence[str], role: Role) -> Layout | None:
    """None unless this is the header of this side's rows, as against a summary's."""
    cells = [cell.strip().lower() for cell in header]
    names = ["latency" if cell.startswith("latency") else cell for cell in cells]
    columns = tuple(names.index(name) if name in names else None for name in _HEADINGS[role])
    if all(column is None for column in columns[1:3]):
        return None
    return Layout(len(cells), columns, 1e-3 if "latency (ns)" in cells else 1)


def read_blocks(text: str, role: Role) -> list[Block]:
    """A last line without its line end was cut off, and is dropped."""
    if '"intervals"' in text:
        return _json_blocks(text, role)
    lines = [line for line in re.split(r"[\r\n]+", text)[:-1] if len(line) <= MAX_LINE]
    legacy = re.search(r"Latency: +\d|Packets/s:", text)
    return _legacy_blocks(lines, role) if legacy else _CsvReader(role).read(lines)


def _numbers(cells: Sequence[str | None]) -> list[float] | None:
    """NaN for a column that the file lacks, and None if any other cell is not a measurement."""
    try:
        values = [math.nan if cell is None else float(cell) for cell in cells]
    except ValueError:
        return None
    sound = all(cell is None or 0 <= value < math.inf for cell, value in zip(cells, values, strict=True))
    return values if sound else None


def _json_blocks(text: str, role: Role) -> list[Block]:
    """By pattern, since a killed run leaves its brackets open and some versions misplace them."""
    blocks: list[Block] = []
    for match in re.finditer(r'(?:"length"\s*:\s*(\d+)\s*,\s*)?("intervals")|\{([^{}\[\]]*)\}', text):
        if match[2]:
            blocks.append(Block(int(match[1]) if match[1] else None))
            continue
        entry = dict(re.findall(r'"([^"]+)"\s*:\s*([^\s,]+)', match[3]))
        if blocks and ("latency" if role == "pub" else "packets/s") in entry:
            length = entry.get("length", str(blocks[-1].length or 0))
            blocks[-1].add(_numbers([length, *map(entry.get, _JSON_KEYS[role])]), match[0])
    return blocks


def _legacy_blocks(lines: Sequence[str], role: Role) -> list[Block]:
    blocks, ended = [], True
    for line in lines:
        if title := _TITLE.search(line):
            blocks.append(Block(int(title[1] or title[2])))
            ended = False
        elif summary := re.match(r"\s*Length: *(\d+)", line):
            if not ended:
                blocks[-1].length = int(summary[1])
            ended = True
        elif row := _LEGACY[role].search(line):
            if ended:
                blocks.append(Block())
                ended = False
            blocks[-1].add(_legacy_values(row.groupdict()), line)
    for block in blocks:
        block.rows = [(block.length or 0, *row[1:]) for row in block.rows]
    return blocks


def _legacy_values(row: dict[str, str]) -> list[float] | None:
    if "latency" in row:
        values = _numbers([None, row["latency"]])
        return [0, values[1] / 1000] if values and row["unit"] == "ns" else values
    sent = int(row["lost"]) + int(row["packets"])
    percent = row["percent"] or str(100 * int(row["lost"]) / max(sent, 1))  # not printed before 2.4
    return _numbers([None, row["mbps"], row["rate"], row["lost"], percent, row["packets"]])


class _CsvReader:
    def __init__(self, role: Role) -> None:
        self.role = role
        self.blocks: list[Block] = []
        self.layout: Layout | None = None
        self.state: Literal["start", "titled", "rows", "summary", "ended"] = "start"
        self.cut = ""  # the first part of a row that a message interrupted

    def read(self, lines: Sequence[str]) -> list[Block]:
        for number, line in enumerate(lines):
            if not line.strip(' \t,;"'):
                continue
            if not _NUMBERS.fullmatch(line):
                self._text(line)
            elif number or not self._starts_mid_row(lines):
                self._numeric(line)
        self._flush()
        return self.blocks

    def _starts_mid_row(self, lines: Sequence[str]) -> bool:
        first, second = (_cells(line) for line in [*lines[:2], lines[0]][:2])
        return len(first) != len(second) or first[0].strip() != second[0].strip()

    def _text(self, line: str) -> None:
        title, lower = _TITLE.search(line), line.lower()
        layout = layout_of(_cells(line), self.role) if "(" in line else None
        if title or layout:
            self._flush()
            if title or self.state != "titled":
                self.blocks.append(Block(int(title[1] or title[2]) if title else None))
            self.layout, self.state = layout or self.layout, "titled" if title else "rows"
        elif "summary:" in lower or "(bytes)" in lower:
            self._flush()
            self.state = "summary"
        elif (head := _INTERRUPTED.match(line)) and (self.cut or any(map(str.isdigit, head[1]))):
            self.cut += head[1]

    def _numeric(self, line: str) -> None:
        if self.cut and self._values(self.cut + line):
            line, self.cut = self.cut + line, ""
        self._flush()
        if self.state == "summary":
            return
        if not self.layout and len(_cells(line)) - _SUMMARY_WIDTH[self.role] in (0, 1):
            self.state = "ended"
        else:
            self._add(line)

    def _flush(self) -> None:
        if "," in self.cut and self.state != "summary":
            self._add(self.cut)
        self.cut = ""

    def _add(self, line: str) -> None:
        if self.state in ("start", "ended"):
            self.blocks.append(Block())
        self.state = "rows"
        self.blocks[-1].add(self._values(line), line)

    def _values(self, line: str) -> list[float] | None:
        cells, layout = _cells(line), self.layout or _HEADERLESS[self.role]
        if len(cells) - layout.width not in ((0,) if self.layout else (0, 1)):  # `-cpu` adds a column
            return None
        wanted = [None if column is None else cells[column] for column in layout.columns]
        if ";" in line or "\t" in line or '"' in line:
            if any(cell and _GROUPED.fullmatch(cell) for cell in wanted):
                return None  # 16,973 may be either of two numbers
            wanted = [cell and cell.replace(",", ".") for cell in wanted]
        values = _numbers(wanted)
        return [values[0], values[1] * layout.scale] if values and layout.scale != 1 else values


def _cells(line: str) -> list[str]:
    separator = ";" if ";" in line else "\t" if "\t" in line.strip() else ","
    line = line.rstrip(separator + " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if '"' in line else None
    return cells or line.split(separator)

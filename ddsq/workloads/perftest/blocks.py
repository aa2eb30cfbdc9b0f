"""What each of Perftest's output formats is read into: the rows and the summary of one data length."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Side = Literal["pub", "sub"]
#: More unreadable rows than this share, and the rest are no fair sample.
UNREADABLE_SHARE = 0.02
#: What is read of each row, by its heading in CSV: the data length, the measurements, and the CPU use.
HEADINGS = {
    "pub": ("length (bytes)", "latency", "cpu (%)"),
    "sub": (
        "length (bytes)",
        "mbps",
        "samples/s",
        "lost samples",
        "lost samples (%)",
        "total samples",
        "cpu (%)",
    ),
}
#: What is read of a summary, in the order in which it is printed. It may also have `cpu`.
SUMMARY = {
    "pub": ("mean", "std", "min", "max", "50", "90", "99"),
    "sub": ("received", "rate", "mbps", "lost"),
}
TITLE = re.compile(r"(?:Latency|Throughput) for (\d+) Bytes|New data length is (\d+)", re.IGNORECASE)


@dataclass
class Block:
    """One run, or one data length of a scan."""

    length: int | None = None
    rows: list[Sequence[float]] = field(default_factory=list)  #: as in HEADINGS
    summary: dict[str, float] = field(default_factory=dict)
    announces_rows: bool = False
    unreadable: int = 0
    example: str = ""

    @property
    def spoilt(self) -> bool:
        return self.unreadable > 2 + UNREADABLE_SHARE * len(self.rows)

    @property
    def remark(self) -> str | None:
        if not self.unreadable:
            return None
        rows = (
            "an unreadable row," if self.unreadable == 1 else f"{self.unreadable:,} unreadable rows, such as"
        )
        return f"has {rows} {self.example!r}"

    def table(self, side: Side) -> np.ndarray:
        return np.array([] if self.spoilt else self.rows, float).reshape(-1, len(HEADINGS[side])).T

    def add(self, values: Sequence[float] | None, line: str) -> None:
        if values is None:
            self.unreadable += 1
            self.example = self.example or " ".join(line.split())[:60]
        else:
            self.rows.append(values)
            self.length = self.length or (int(values[0]) if values[0] > 0 else None)


def numbers(cells: Sequence[str | None]) -> list[float] | None:
    """NaN for a column that the file lacks, and None if any other cell is not a measurement.

    A comma is a decimal mark: Perftest for Java prints in the machine's locale, and never groups digits.
    """
    values = []
    for cell in cells:
        try:
            value = math.nan if cell is None else float(cell.replace(",", "."))
        except ValueError:
            return None
        if cell is not None and not 0 <= value < math.inf:
            return None
        values.append(value)
    return values


def with_cpu(values: list[float] | None, cpu: str | None) -> list[float] | None:
    """A row's values and its CPU use, which is `nan` or negative where Perftest could not measure it."""
    return values and values + (numbers([cpu]) or [math.nan])


def parse_summary(
    side: Side, cells: Sequence[str | None], cpu: str | None, scale: float = 1
) -> dict[str, float] | None:
    """`cells` are those of SUMMARY, and `scale` makes latencies microseconds. None if they cannot be true."""
    values = None if None in cells else numbers(cells)
    if not values or len(values) != len(SUMMARY[side]):
        return None
    summary = {name: value * scale for name, value in zip(SUMMARY[side], values, strict=True)}
    if side == "pub" and not _is_ordered(summary):
        return None
    return {**summary, "cpu": (numbers([cpu]) or [math.nan])[0]}


def _is_ordered(latency: Mapping[str, float]) -> bool:
    rising = [latency[name] for name in ("min", "50", "90", "99", "max")]
    return rising == sorted(rising) and latency["min"] - 1 <= latency["mean"] <= latency["max"] + 1


def add_summary(blocks: list[Block], length: int | None, summary: dict[str, float] | None, line: str) -> None:
    """It closes the last block or, where no rows were printed, is a block of its own."""
    if not blocks or blocks[-1].summary or not (blocks[-1].rows or blocks[-1].length in (None, length)):
        blocks.append(Block())
    block = blocks[-1]
    if summary is None:
        block.add(None, line)
    else:
        block.summary, block.length = summary, block.length or length

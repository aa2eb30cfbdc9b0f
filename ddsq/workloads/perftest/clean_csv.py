"""Most of Perftest's CSV files have one header and only whole rows below it. These are read in bulk."""

import functools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ddsq.workloads.perftest.blocks import Side
from ddsq.workloads.perftest.csv_text import Layout, layout_of

#: Banners and summaries lie within this many bytes of the file's ends.
MARGIN = 4096
_HEADER = re.compile(rb"^Length \(Bytes\), [^\n]*\n", re.MULTILINE)
_ALIGNED = re.compile(rb" *(\d{1,10}),([ \d]{1,15}),[^\n]{0,200}\n")


class CleanFile(NamedTuple):
    head: bytes  #: up to the rows
    rows: np.ndarray  #: a row of this for each of `blocks.HEADINGS`
    tail: bytes


def read_clean(content: bytes, side: Side) -> CleanFile | None:
    """None if the file must be read line by line."""
    header = _HEADER.search(content, 0, MARGIN)
    found = header and _options(header[0], side)
    if not header or not found:
        return None
    summary = content.find(b" Summary:", max(header.end(), len(content) - MARGIN))
    if summary >= 0 and (content.count(b"(Bytes)", summary) > 1 or content.count(b"Configuration:", summary)):
        return None
    end = content.rfind(b"\n", 0, summary if summary >= 0 else len(content)) + 1
    body = memoryview(content)[header.end() : end]
    rows = _aligned_latencies(body) if found[0].columns == (0, 1, None) else None
    if rows is None:
        rows = _parsed(body, *found)
    return None if rows is None else CleanFile(content[: header.end()], rows, content[end:])


@functools.lru_cache(maxsize=64)
def _options(header: bytes, side: Side) -> tuple[Layout, tuple] | None:
    layout = layout_of(header.decode().split(","), side)
    if not layout or None in layout.columns[:-1] or layout.scale != 1:
        return None
    wanted = [str(column) for column in layout.columns if column is not None]
    return layout, (
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(layout.width))), use_threads=False),
        pyarrow.csv.ParseOptions(quote_char=False),
        pyarrow.csv.ConvertOptions(
            include_columns=wanted, column_types=dict.fromkeys(wanted, pa.float64()), null_values=[]
        ),
    )


def _parsed(body: memoryview, layout: Layout, options: tuple) -> np.ndarray | None:
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(body), *options)
    except pa.ArrowInvalid:
        return None
    if not table.num_rows:
        return None
    batches = [np.asarray(batch.to_tensor(row_major=False)).T for batch in table.to_batches() if len(batch)]
    rows = np.empty((len(layout.columns), table.num_rows))
    rows[-1] = np.nan  # unless it has the CPU use
    read = np.concatenate(batches, axis=1, out=rows[: table.num_columns])
    return rows if read.min() >= 0 and read.max() < np.inf else None


def _aligned_latencies(body: memoryview) -> np.ndarray | None:
    """Pings make up most bytes, and Perftest pads most files' rows to one width, so none need be split."""
    first = _ALIGNED.match(body)
    if not first:
        return None
    width, (start, stop) = first.end(), first.span(2)
    rows = len(body) // width
    content = np.frombuffer(body, np.uint8)
    grid = content[: rows * width].reshape(rows, width)
    if content[rows * width :].tobytes().strip():
        return None

    def field(offset: int, size: int) -> np.ndarray:
        return np.ndarray(rows, f"V{size}", body, offset, (width,)).copy().view(np.uint8).reshape(rows, size)

    digits = field(start, stop - start)
    whole = (grid[:, -1] == ord("\n")).all() and (grid[:, stop] == ord(",")).all()
    numeric = ((digits - ord("0") < 10) | (digits == ord(" "))).all() and (digits[:, -1] != ord(" ")).all()
    if not whole or not numeric or field(0, start).tobytes() != bytes(body[:start]) * rows:
        return None
    values = np.empty((3, rows))
    values[0], values[2] = float(first[1]), np.nan
    values[1] = np.einsum("ij,j->i", digits & 15, 10.0 ** np.arange(stop - start)[::-1])  # a space gives 0
    return values

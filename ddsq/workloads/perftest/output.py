"""One participant's raw output, in any of Perftest's formats. A clean CSV file is read in bulk."""

import functools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ddsq.workloads.perftest.text import Block, Layout, Role, layout_of, read_blocks

#: Banners and summaries lie within this many bytes of the file's ends.
MARGIN = 4096
MAX_LINES = 5_000_000  # of a file that must be read line by line; a six-hour test writes a million
_HEADER = re.compile(rb"^Length \(Bytes\), [^\n]*\n", re.MULTILINE)
_ALIGNED = re.compile(rb" *(\d{1,10}),([ \d]{1,15}),[^\n]{0,200}\n")
_CLAIMS = {
    "reliability": (rb"Reliability: (Reliable|Best)", lambda word: int(word == b"Reliable")),
    "multicast": (rb"Use Multicast: (True|False)", lambda word: int(word == b"True")),
    "sub_count": (rb"Waiting to discover (\d+) subscriber", int),
    "pub_count": (rb"Waiting to discover (\d+) publisher", int),
}


class Output(NamedTuple):
    #: Shape (1, pings) in microseconds for a publisher, and (5, seconds) as in `statistics.SECOND` otherwise.
    values: np.ndarray
    lengths: set[int]  #: the data lengths that its rows report
    claims: dict[str, int]  #: the parameters that its banner reports
    version: str | None
    remark: str | None  #: what was odd; if there are no values, why

    @property
    def rows(self) -> int:
        return self.values.shape[1]


def read_output(content: bytes, role: Role, length: int | None = None) -> Output:
    """Never raises: a file without measurements has no values and a remark.

    Perftest appends to its output, so of several runs in one file the last with this data length counts.
    """
    rows, remark = _clean_rows(content, role), None
    if rows is None and max(map(content.count, b"\r\n")) > MAX_LINES:
        rows, remark = Block().table(role), f"is over the limit of {MAX_LINES:,} lines"
    elif rows is None:
        blocks = read_blocks(content.decode("utf-8-sig", errors="replace"), role)
        block = [each for each in blocks if each.length in (length, None)] or blocks or [Block()]
        rows, remark = block[-1].table(role), block[-1].remark
        if len(blocks) > 1:
            remark = f"holds {len(blocks)} runs, of which the last was taken"
        if not rows.size:
            remark = block[-1].remark or _why_empty(content)
    if (
        not remark
        and re.search(rb"\n[\d .,]*\d[ ,.]*\Z", content[-200:])
        and b"Summary" not in content[-MARGIN:]
    ):
        remark = "was cut off, and its last row dropped"
    banner = content[:MARGIN].partition(b"Length (Bytes)")[0]
    claims = {
        parameter: parse(match[1])
        for parameter, (pattern, parse) in _CLAIMS.items()
        if len(banner) > 64 and (match := re.search(pattern, banner))
    }
    version = re.search(rb"RTI Perftest (\d[\w.]*)", banner)
    lengths = rows[0, :1] if (rows[0] == rows[0, :1]).all() else np.unique(rows[0])
    known = {int(each) for each in lengths.tolist() if each > 0}
    return Output(rows[1:], known, claims, version[1].decode() if version else None, remark)


def role_in(content: bytes) -> Role | None:
    """Which side wrote this, if it is Perftest's output at all."""
    head = content[:MARGIN]
    if re.search(rb'Length \(Bytes\)\W+Latency|One.[Ww]ay Latency|"latency":', head):
        return "pub"
    return "sub" if re.search(rb'Length \(Bytes\)\W+Total Samples|[Pp]ackets/s"?:', head) else None


def _why_empty(content: bytes) -> str:
    if not content.strip():
        return "is empty"
    if b"\0" in content[:MARGIN]:
        return "is not UTF-8 text"
    if re.search(rb'Summary|"summary"|Length: ', content[-MARGIN:]):
        return "has a summary but no rows"
    return "holds no measurements"


@functools.lru_cache(maxsize=64)
def _options(header: bytes, role: Role) -> tuple[Layout, tuple] | None:
    layout = layout_of(header.decode(errors="replace").split(","), role)
    if not layout or None in layout.columns or layout.scale != 1:
        return None
    wanted = list(map(str, layout.columns))
    return layout, (
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(layout.width))), use_threads=False),
        pyarrow.csv.ParseOptions(quote_char=False),
        pyarrow.csv.ConvertOptions(
            include_columns=wanted, column_types=dict.fromkeys(wanted, pa.float64()), null_values=[]
        ),
    )


def _clean_rows(content: bytes, role: Role) -> np.ndarray | None:
    """The lengths and values of a file with one header and nothing but whole rows below it; else None."""
    header = _HEADER.search(content, 0, MARGIN)
    found = header and _options(header[0], role)
    if not header or not found:
        return None
    summary = content.find(b" Summary:", max(header.end(), len(content) - MARGIN))
    if summary >= 0 and content.count(b"(Bytes)", summary) > 1:
        return None
    end = content.rfind(b"\n", 0, summary if summary >= 0 else len(content)) + 1
    body = memoryview(content)[header.end() : end]
    if found[0].columns == (0, 1) and (aligned := _aligned_latencies(body)) is not None:
        return aligned
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(body), *found[1])
    except pa.ArrowInvalid:
        return None
    if not table.num_rows:
        return None
    batches = [np.asarray(batch.to_tensor(row_major=False)).T for batch in table.to_batches() if len(batch)]
    rows = batches[0] if len(batches) == 1 else np.hstack(batches)
    return rows if rows.min() >= 0 and rows.max() < np.inf else None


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
    values = np.full((2, rows), float(first[1]))
    values[1] = np.einsum("ij,j->i", digits & 15, 10.0 ** np.arange(stop - start)[::-1])  # a space gives 0
    return values

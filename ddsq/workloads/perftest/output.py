"""One participant's raw output, in any of Perftest's formats."""

import codecs
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ddsq.workloads.perftest.banner import Banner, parse_banner
from ddsq.workloads.perftest.blocks import Block, Side
from ddsq.workloads.perftest.clean_csv import MARGIN, read_clean
from ddsq.workloads.perftest.csv_text import summary_of
from ddsq.workloads.perftest.statistics import RECEIVED, without_warm_up
from ddsq.workloads.perftest.text import read_blocks

MAX_LINES = 5_000_000  # of a file that must be read line by line; a six-hour test writes a million
#: What a subscriber says when the test ran to its end and no message came.
NOTHING_CAME = "received no message"
#: Output shows its side within this many bytes.
HEAD_BYTES = 16_384
_BANNER_CHARACTERS = 50_000
_PLAIN_SUMMARY = re.compile(r"[^\n]* Summary:\n[^\n]*\n([\d ,.]+)\n")
_STARTS = [
    re.compile(rf"^(?={line})", re.MULTILINE)
    for line in (r"RTI Perftest:? [\dMD]", r"Mode: [TL]", "Perftest Configuration:")
]
_SIDES: dict[Side, re.Pattern[bytes]] = {
    "pub": re.compile(
        rb'Length \(Bytes\)\W+Latency|Latency(?:: +[\dA]| Summary:| for \d+ Bytes)|"latency(?:_ave)?":'
        rb"|Publisher ID:|discover \d+ subscribers"
    ),
    "sub": re.compile(
        rb'\(Bytes\)\W+Total Samples|[Pp]ackets/s(?:"|:|\(av|Ave)|Subscriber ID:|discover \d+ publishers'
    ),
}


class ParticipantOutput(NamedTuple):
    """What one process printed of one run, or of one data length of a scan."""

    #: Shape (1, pings) in microseconds for a publisher, and (5, seconds) as in `statistics.SECOND` otherwise.
    values: np.ndarray
    lengths: frozenset[int] = frozenset()  #: the data lengths that its rows or its summary report
    summary: Mapping[str, float] = {}  #: see `blocks.SUMMARY`
    cpu_percent: float = math.nan  #: of the whole machine
    banner: Banner = Banner()
    remark: str | None = None  #: what was odd; if nothing was measured, why

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    @property
    def measured(self) -> bool:
        return bool(self.rows or self.summary)

    def without_idle_tail(self, fewest_rows: int = 1) -> "ParticipantOutput":
        """A subscriber that missed the end marker prints no summary, and empty seconds until it is killed."""
        if self.summary or not self.rows:
            return self
        received = self.values[RECEIVED]
        last_arrival = np.flatnonzero(np.append(True, received[1:] != received[:-1]))[-1]
        return self._replace(values=self.values[:, : max(last_arrival + 1, fewest_rows)])


def read_runs(content: bytes, side: Side) -> list[ParticipantOutput]:
    """Each run in the file, since Perftest appends. Never raises: there is one at least, perhaps with a remark."""
    try:
        return _clean_run(content, side) or _text_runs(content, side)
    except UnicodeDecodeError:
        return [_empty(side, "is not UTF-8 text: save it as UTF-8")]


def read_output(content: bytes, side: Side, length: int | None = None) -> ParticipantOutput:
    return last_run(read_runs(content, side), length)


def last_run(runs: list[ParticipantOutput], length: int | None) -> ParticipantOutput:
    """Of several runs in one file, the last with this data length counts."""
    if len(runs) == 1:
        return runs[0]
    fitting = [run for run in runs if length in run.lengths or (run.measured and not run.lengths)]
    chosen = (fitting or [run for run in runs if run.measured] or runs)[-1]
    taken = f"holds {len(runs)} runs, of which the last of this data length was taken"
    return chosen._replace(remark=" and ".join(filter(None, (chosen.remark, taken))))


def side_in(content: bytes) -> Side | None:
    """Which side wrote this, if it is Perftest's output at all."""
    return next((side for side, pattern in _SIDES.items() if pattern.search(content, 0, HEAD_BYTES)), None)


def _decode(content: bytes) -> str:
    """Strictly, but a kill may have cut the last character in two."""
    return codecs.utf_8_decode(content.removeprefix(codecs.BOM_UTF8), "strict", False)[0]


def _clean_run(content: bytes, side: Side) -> list[ParticipantOutput]:
    if not (clean := read_clean(content, side)):
        return []
    head, tail = _decode(clean.head), _decode(clean.tail)
    plain = _PLAIN_SUMMARY.fullmatch(tail)
    if plain and (summary := summary_of(plain[1], side)):
        ends = [Block(summary=summary)]
    else:
        ends = read_blocks(tail, side) if "Summary" in tail else []
    if len(ends) > 1 or head.count("Perftest Configuration:") > 1 or "Summary:" in head:
        return []
    banner = parse_banner(head) if head.count("\n") > 3 else Banner()
    return [_output(clean.rows, ends[0] if ends else Block(), banner, tail)]


def _text_runs(content: bytes, side: Side) -> list[ParticipantOutput]:
    if max(map(content.count, b"\r\n")) > MAX_LINES:
        return [_empty(side, f"is over the limit of {MAX_LINES:,} lines")]
    runs = []
    for text in _processes(_decode(content)):
        banner = parse_banner(text[:_BANNER_CHARACTERS])
        blocks = read_blocks(text, side) or [Block()]
        for block in blocks:
            run = _output(block.table(side), block, banner, text[-200:] if block is blocks[-1] else "")
            if not run.measured:
                run = run._replace(remark=run.remark or _why_empty(text, block))
            runs.append(run)
    return runs


def _processes(text: str) -> list[str]:
    """What each process printed, if the output of several was appended to one file."""
    if text.count("Perftest Configuration:") < 2:
        return [text]
    start = next((pattern for pattern in _STARTS if pattern.search(text)), _STARTS[-1])
    return [part for part in start.split(text) if "Perftest Configuration:" in part] or [text]


def _output(table: np.ndarray, block: Block, banner: Banner, ending: str) -> ParticipantOutput:
    lengths, values, cpu = table[0], table[1:-1], table[-1]
    summary, remark = block.summary, block.remark
    if summary.get("max") == 0 or (not len(lengths) and (block.announces_rows or block.spoilt)):
        summary = {}  # no ping was answered, or somebody took the rows away
    if not remark and len(lengths) and not summary and re.search(r"\n[\d .,]*\d[ ,.]*\Z", f"\n{ending}"):
        remark = "was cut off, and its last row dropped"
    reported = lengths[:1] if (lengths == lengths[:1]).all() else np.unique(lengths)
    known = frozenset(int(each) for each in reported.tolist() or [block.length or 0] if each > 0)
    cpu_percent = summary.get("cpu", math.nan)
    if math.isnan(cpu_percent) and len(cpu) and not math.isnan(cpu[-1]):
        cpu_percent = float(np.nanmean(without_warm_up(cpu)))
    return ParticipantOutput(values, known, summary, cpu_percent, banner, remark)


def _empty(side: Side, why: str) -> ParticipantOutput:
    return ParticipantOutput(Block().table(side)[1:-1], remark=why)


def _why_empty(text: str, block: Block) -> str:
    if not text.strip("\0 \t\r\n"):
        return "is empty"
    if "No samples have been received" in text:
        return NOTHING_CAME
    if "No Pong samples" in text or block.summary.get("max") == 0:
        return "had no ping answered"
    if block.summary:
        return "has a summary but no rows"
    if "\0" in text[:MARGIN]:
        return "is damaged, or not UTF-8 text: save it as UTF-8"
    last_line = text.strip("\0 \t\r\n")[-MARGIN:].splitlines()[-1].strip()
    return f"holds no measurements, and ends with {last_line[:80]!r}"

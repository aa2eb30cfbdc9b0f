"""Perftest's output as text, in whichever format: JSON, the legacy format, or CSV."""

import re
from collections.abc import Sequence

from ddsq.workloads.perftest.blocks import TITLE, Block, Side, add_summary, numbers, parse_summary, with_cpu
from ddsq.workloads.perftest.csv_text import CsvReader

MAX_LINE = 2000

_JSON_ROW = {"pub": ("latency",), "sub": ("mbps", "packets/s", "lost", "lost_percent", "packets")}
_JSON_SUMMARY = {
    "pub": tuple(f"latency_{name}" for name in ("ave", "std", "min", "max", "50", "90", "99")),
    "sub": ("packets", "packets/sAve", "mbpsAve", "lost"),
}
_JSON_PIECE = re.compile(
    r'"length"\s*:\s*(?P<length>\d+)\s*,\s*(?="intervals"|"summary")|(?P<intervals>"intervals")'
    r'|(?P<summary>"summary"\s*:\s*)?\{(?P<entry>[^{}\[\]]*)\}'
)
#: A comma before a digit is a decimal mark, since the next key would begin with a quote.
_JSON_PAIR = re.compile(r'"([^"]+)"\s*:\s*"?([^\s,"]+(?:,\d+)?)')

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_LEGACY_START = {"pub": re.compile(r"One.way Latency:", re.IGNORECASE), "sub": re.compile("Packets/s:")}
_LEGACY_ROW = {
    "pub": re.compile(rf"One.way Latency: *{_NUMBER} *\S+ +Av", re.IGNORECASE),
    "sub": re.compile(
        rf"Packets: *(\d+) +Packets/s: *(\d+) .*? Mbps: *{_NUMBER} .*? Lost: *(\d+)(?: *\( *{_NUMBER}%\))?"
    ),
}
_LEGACY_SUMMARY = {
    "pub": re.compile(
        "Latency: +"
        + r"\D+?".join(
            rf"{label} *{_NUMBER}" for label in ("Av[eg]", "Std", "Min", "Max", "50%", "90%", "99%")
        )
        + r"\D"
    ),
    "sub": re.compile(
        rf"Packets: *(\d+) +Packets/s\(av.\): *{_NUMBER} +Mbps\(av.\): *{_NUMBER} +Lost: *(\d+)\D"
    ),
}
_LEGACY_CPU = re.compile(rf"CPU:? *{_NUMBER} *\(?%")


def read_blocks(text: str, side: Side) -> list[Block]:
    """A last row without its line end was cut off, and is dropped. A summary there counts if it is whole."""
    if '"intervals"' in text or '"summary"' in text:
        return _json_blocks(text, side)
    *lines, unterminated = re.split(r"[\r\n]+", text)
    lines = [line for line in lines if len(line) <= MAX_LINE]
    if re.search(r"Latency: +(?:\d|Av)|Packets/s[:(]", text):
        return _legacy_blocks(lines, unterminated[:MAX_LINE], side)
    return CsvReader(side).read(lines, unterminated[:MAX_LINE])


def _json_blocks(text: str, side: Side) -> list[Block]:
    """By pattern, since a killed run leaves its brackets open and some versions misplace them."""
    blocks: list[Block] = []
    for piece in _JSON_PIECE.finditer(text):
        if piece["length"]:
            blocks.append(Block(int(piece["length"])))
        elif piece["intervals"]:
            if not blocks or blocks[-1].announces_rows:
                blocks.append(Block())
            blocks[-1].announces_rows = True
        elif piece["summary"]:
            entry = dict(_JSON_PAIR.findall(piece["entry"]))
            if _JSON_SUMMARY[side][1] in entry:
                summary = parse_summary(side, list(map(entry.get, _JSON_SUMMARY[side])), entry.get("cpu"))
                add_summary(blocks, blocks[-1].length if blocks else None, summary, piece[0])
        elif blocks and _JSON_ROW[side][0] in (entry := dict(_JSON_PAIR.findall(piece["entry"]))):
            length = entry.get("length", str(blocks[-1].length or 0))
            values = numbers([length, *map(entry.get, _JSON_ROW[side])])
            blocks[-1].add(with_cpu(values, entry.get("cpu")), piece[0])
    return blocks


def _legacy_blocks(lines: Sequence[str], unterminated: str, side: Side) -> list[Block]:
    blocks: list[Block] = []
    for line in [*(f"{line}\n" for line in lines), unterminated]:
        cpu = match[1] if "CPU" in line and (match := _LEGACY_CPU.search(line)) else None
        scale = 1e-3 if side == "pub" and " ns " in line else 1
        if title := TITLE.search(line):
            blocks.append(Block(int(title[1] or title[2])))
        elif length := re.search(r"Length: *(\d+) +(?:Latency|Packets):", line):
            found = _LEGACY_SUMMARY[side].search(line)
            summary = parse_summary(side, found.groups(), cpu, scale) if found else None
            add_summary(blocks, int(length[1]), summary, line)
            blocks[-1].length = int(length[1])  # the title's may lack Perftest's header
        elif _LEGACY_START[side].search(line) and line.endswith("\n"):
            if not blocks or blocks[-1].summary:
                blocks.append(Block())
            row = _LEGACY_ROW[side].search(line)
            blocks[-1].add(with_cpu(_legacy_values(row.groups(), scale), cpu) if row else None, line)
    for block in blocks:
        block.rows = [(block.length or 0, *row[1:]) for row in block.rows]
    return blocks


def _legacy_values(cells: Sequence[str], scale: float) -> list[float] | None:
    if len(cells) == 1:
        latency = numbers(cells)
        return latency and [0, latency[0] * scale]
    received, rate, mbps, lost, percent = cells
    percent = percent or str(100 * int(lost) / max(int(lost) + int(received), 1))  # not printed before 2.4
    return numbers([None, mbps, rate, lost, percent, received])

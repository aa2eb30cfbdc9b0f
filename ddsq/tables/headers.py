"""The headers of people's tables: where they are, and which names they stand for."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from ddsq.errors import InputError
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter

HEAD_LINES = 40  # a header lies within this many


def plain_header(header: object) -> str:
    """`Pub Count` and `pubCount` as `pub_count`, and `latency_us_99%` as `latency_us_99`."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", str(header))
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", words).lower().replace("μ", "u")))


def count_words(cells: Iterable[object]) -> int:
    return sum(isinstance(cell, str) and any(map(str.isalpha, cell)) for cell in cells)


def header_position(rows: Sequence[Sequence[object]], expected: Iterable[str], source: str) -> int:
    """The first row with most of the `expected` names or, failing that, nearly as many words as the fullest."""
    wanted = set(map(plain_header, expected))
    known = [len(wanted.intersection(map(plain_header, row))) if wanted else 0 for row in rows]
    if max(known, default=0) > 1:
        return known.index(max(known))
    words = list(map(count_words, rows))
    if not any(words):
        raise InputError(f"{source} has no header row that names its columns")
    return next(position for position, count in enumerate(words) if count >= 0.8 * max(words))


def spellings(declared: Iterable[Parameter | Metric]) -> dict[str, str]:
    """The name that each name and alias stands for."""
    declared = list(declared)
    by_alias = {alias: each.name for each in declared for alias in each.aliases}
    return by_alias | {each.name: each.name for each in declared}


def name_finder(names: Mapping[str, str]) -> Callable[[object], str | None]:
    """Looks a header up in `names`: as it is written, or else without regard to case, spaces and symbols."""
    plain: dict[str, str | None] = {}
    for spelling, name in names.items():
        key = plain_header(spelling)
        plain[key] = name if key and plain.get(key, name) == name else None  # `CPU` beside `CPU %`

    def find(header: object) -> str | None:
        text = str(header).strip()
        return names.get(text) or names.get(text.lower()) or plain.get(plain_header(text))

    return find

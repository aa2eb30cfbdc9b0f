"""The headers of people's tables: where they are, and which names they stand for."""

import functools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from ddsq.errors import InputError
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter

HEAD_LINES = 40  # a header lies within this many
_LETTER = re.compile(r"[^\W\d_]")


@functools.lru_cache(maxsize=4096, typed=True)
def plain_header(header: object) -> str:
    """`Pub Count` and `pubCount` as `pub_count`, and `latency_us_99%` as `latency_us_99`."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", str(header))
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", words).lower().replace("μ", "u")))


def count_words(cells: Iterable[object]) -> int:
    return len(_words(cells))


def count_named(cells: Iterable[object], names: Iterable[str]) -> int:
    """How many of the `names` are among the cells."""
    return len(set(map(plain_header, _words(cells))).intersection(map(plain_header, names)))


def _words(cells: Iterable[object]) -> list[str]:
    return [cell for cell in cells if isinstance(cell, str) and _LETTER.search(cell)]


def header_position(rows: Sequence[Sequence[object]], expected: Collection[str], source: str) -> int:
    """The first row with most of the `expected` names or, failing that, nearly as many words as the fullest."""
    known = [count_named(row, expected) for row in rows]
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

"""Values as people type them: `32KB`, `10min`, `100mbit`, `5%`, `best_effort`."""

import math
import re
from collections.abc import Callable, Mapping

from ddsq.errors import InputError

BYTES = {"b": 1, "byte": 1, "bytes": 1, "k": 1e3, "kb": 1e3, "mb": 1e6, "kib": 2**10, "mib": 2**20}
SECONDS = {
    **dict.fromkeys(("us", "µs", "μs"), 1e-6),
    "ms": 1e-3,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
BITS_PER_SECOND = {
    prefix + unit: factor
    for prefix, factor in (("", 1), ("k", 1e3), ("m", 1e6), ("g", 1e9))
    for unit in ("bit", "bit/s", "bps")
}
DURABILITIES = ("volatile", "transient_local", "transient", "persistent")

_QUANTITY = re.compile(r"([+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([^\d\s.,][^\d]*)?")
_YES_NO = {"true": 1, "yes": 1, "on": 1, "y": 1, "false": 0, "no": 0, "off": 0, "n": 0}


def quantity(value: object, units: Mapping[str, float], default: float | None = 1) -> float:
    """The number in `value` times its unit's factor. A bare number takes `default`; None demands a unit."""
    match = _QUANTITY.fullmatch(str(value).strip().lower())
    factor = match and (units.get(match[2]) if match[2] else default)
    if not match or not factor or not math.isfinite(float(match[1]) * factor):
        need = "a unit" if default is None else "an optional unit"
        hint = f" with {need} ({', '.join(units)})" if units else ""
        raise InputError(f"{value!r} is not a number{hint}")
    return float(match[1]) * factor


def whole(value: object, units: Mapping[str, float] | None = None) -> int:
    """Like `quantity`, for things that come in whole numbers."""
    number = quantity(value, units or {})
    if abs(number - round(number)) > 1e-6:
        raise InputError(f"{value!r} is not a whole number")
    return round(number)


def _choice(words: Mapping[str, int]) -> Callable[[object], int]:
    levels = sorted(set(words.values()))
    known = {**words, **{str(n): n for n in levels}, **{f"{n}.0": n for n in levels}}

    def parse(value: object) -> int:
        word = re.sub(r"[\s-]+(?=[a-z])", "_", str(value).strip().lower())
        if word not in known:
            raise InputError(f"{value!r} is not one of {', '.join([*words, *map(str, levels)])}")
        return known[word]

    return parse


def _within(low: int, high: int, units: Mapping[str, float] | None = None) -> Callable[[object], int]:
    def parse(value: object) -> int:
        number = value if type(value) is int else whole(value, units)
        if not low <= number <= high:
            raise InputError(f"{value!r} is not between {low:,} and {high:,}")
        return number

    return parse


#: The one parser of each setting, for files, tables and flags alike. Each raises InputError.
PARSERS: dict[str, Callable[[object], int]] = {
    "datalen_bytes": _within(1, 2**31 - 1, BYTES),
    "pub_count": _within(1, 10_000),
    "sub_count": _within(1, 10_000),
    "reliability": _choice({"reliable": 1, "rel": 1, "best_effort": 0, "besteffort": 0, "be": 0, **_YES_NO}),
    "multicast": _choice({"multicast": 1, "mc": 1, "unicast": 0, "uc": 0, **_YES_NO}),
    "durability": _choice({name: level for level, name in enumerate(DURABILITIES)}),
    "duration_sec": _within(1, 7 * 86400, SECONDS),
    "latency_count": _within(1, 100_000_000),
}

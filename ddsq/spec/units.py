"""Quantities as people type and read them: `32KB`, `10min`, `100mbit`, `5%`, `74.5 ms`."""

import math
import re
from collections.abc import Mapping

from ddsq.errors import InputError

BYTES = {
    **dict.fromkeys(("b", "byte", "bytes"), 1),
    "k": 1e3,
    "kb": 1e3,
    "mb": 1e6,
    "gb": 1e9,
    "kib": 2**10,
    "mib": 2**20,
    "gib": 2**30,
}
SECONDS = {
    "ns": 1e-9,
    **dict.fromkeys(("us", "µs", "μs"), 1e-6),
    "ms": 1e-3,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
#: A capital B, as in `MB/s`, means bytes; `quantity` sees to that.
BITS_PER_SECOND = {
    prefix + unit: factor
    for prefix, factor in (("", 1), ("k", 1e3), ("m", 1e6), ("g", 1e9))
    for unit in ("bit", "bit/s", "bps", "b/s")
}
PER_SECOND = {
    **dict.fromkeys(("hz", "/s", "msg/s", "samples/s"), 1),
    **dict.fromkeys(("k", "khz", "k/s"), 1e3),
}
PERCENT = {"%": 1}
COUNTS = {"k": 1e3, "samples": 1}

#: How a quantity of each kind is shown: the units to choose from, smallest first.
_SHOWN = (
    (BYTES, ("B", "KB", "MB", "GB")),
    (SECONDS, ("µs", "ms", "s")),
    (BITS_PER_SECOND, ("kbit/s", "Mbit/s", "Gbit/s")),
    (PER_SECOND, ("Hz", "kHz")),
)
_QUANTITY = re.compile(r"([+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([^\d\s.,][^\d]*)?")


def quantity(value: object, units: Mapping[str, float], default: float | None = 1) -> float:
    """The number in `value` times its unit's factor. A bare number takes `default`; None demands a unit."""
    text = str(value).strip()
    match = _QUANTITY.fullmatch(text.lower())
    factor = None
    if match:
        factor = units.get(match[2]) if match[2] else default
    if not match or not factor or not math.isfinite(float(match[1]) * factor):
        need = "a unit" if default is None else "an optional unit"
        hint = f" with {need} ({', '.join(units)})" if units else ""
        raise InputError(f"{value!r} is not a number{hint}")
    if text.endswith(("B/s", "Bps")):
        factor *= 8
    return float(match[1]) * factor


def whole(value: object, units: Mapping[str, float] | None = None) -> int:
    """Like `quantity`, for things that come in whole numbers."""
    number = quantity(value, units or {})
    if abs(number - round(number)) > 1e-6:
        raise InputError(f"{value!r} is not a whole number")
    return round(number)


def spellings_of(unit: str) -> Mapping[str, float]:
    """The units that may be typed for a quantity that is held in `unit`, and what each is worth in it."""
    if not unit:
        return COUNTS
    for family in (BYTES, SECONDS, BITS_PER_SECOND, PER_SECOND):
        if own := family.get(unit.lower()):
            if unit.endswith(("B/s", "Bps")):
                own *= 8
            return {word: factor / own for word, factor in family.items()}
    return {unit.lower(): 1}


def parse_number(value: object, unit: str) -> float:
    """`value` in `unit`, which a bare number is taken to be in. `50ms` is exactly 50,000 microseconds."""
    return float(f"{quantity(value, spellings_of(unit)):.12g}")


def format_number(number: float, digits: int = 3) -> str:
    """To `digits` significant digits, but with every digit before the decimal point."""
    if abs(number) >= 10 ** (digits - 1):
        return f"{number:,.0f}"
    return f"{number:.{digits}g}"


def format_quantity(number: float | None, unit: str, digits: int = 3) -> str:
    """Such as `74.5 ms`, in the unit that reads best. An infinite time is `never`, and no number is `-`."""
    if number is None or math.isnan(number):
        return "-"
    if math.isinf(number):
        return "never" if unit.lower() in SECONDS else "unbounded"
    if unit == "%":
        if 99 < number < 100:
            digits = 6  # a loss must not be rounded away
        return f"{format_number(number, digits)}%"
    if number == 0 and unit == "us":
        return "0 µs"
    for family, choices in _SHOWN:
        if number and unit.lower() in family:
            worth = spellings_of(unit)
            fitting = [choice for choice in choices if abs(number) >= worth[choice.lower()] * (1 - 1e-9)]
            unit = fitting[-1] if fitting else choices[0]
            number /= worth[unit.lower()]
            break
    return f"{format_number(number, digits)} {unit}".rstrip()


def format_exactly(number: float, unit: str) -> str:
    """Like `format_quantity`, for a value that was chosen and not measured: `300 KB`, `4 MiB`, `1,472 B`."""
    exact = format_quantity(number, unit, digits=10)
    if unit != "B" or exact == format_quantity(number, unit):
        return exact
    for binary in ("GiB", "MiB", "KiB"):
        if number % BYTES[binary.lower()] == 0:
            return f"{number / BYTES[binary.lower()]:g} {binary}"
    return f"{number:,.10g} B"


def counted(count: int, noun: str) -> str:
    """Such as `1 test` or `1,200 tests`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"

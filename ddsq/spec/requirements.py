"""Requirements as people type them: `latency_us_99<=50ms`, `pub_count=5`, `sub_count=1..25`."""

import math
import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from ddsq.errors import InputError
from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.units import BITS_PER_SECOND, PARSERS, SECONDS, quantity
from ddsq.store.columns import METRICS, RESULT_COLUMNS, STATISTICS
from ddsq.tables.files import SETTING_OF

_COMPARE = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_SIGNS = {"≤": "<=", "≥": ">=", "==": "=", "=<": "<=", "=>": ">="}
_FORM = re.compile(r"\s*([\w .-]+?)\s*(<=|>=|==|=<|=>|[<>=≤≥])\s*([^<>=\s][^<>=]*)")
_COUNTS = {"k": 1e3, "samples": 1}
#: By how a metric's name ends: what each unit is worth in the metric's own.
_UNITS: dict[str, Mapping[str, float]] = {
    "_us": {"ns": 1e-3, **{unit: seconds * 1e6 for unit, seconds in SECONDS.items()}},
    "_mbps": {
        **{unit: bits / 1e6 for unit, bits in BITS_PER_SECOND.items()},
        **{prefix + "b/s": BITS_PER_SECOND[prefix + "bps"] / 1e6 for prefix in ("", "k", "m", "g")},
    },
    "_per_sec": {"hz": 1, "/s": 1, "msg/s": 1, "samples/s": 1, "k": 1e3, "k/s": 1e3, "khz": 1e3},
    "_percentage": {"%": 1},
    "_samples": _COUNTS,
}


@dataclass(frozen=True)
class Requirement:
    """A bound on one statistic, in the column's own unit."""

    text: str
    column: str
    sign: str
    threshold: float

    @property
    def is_ceiling(self) -> bool:
        return self.sign.startswith("<")

    def met_by(self, values: Any) -> Any:
        """False where a value is missing."""
        return _COMPARE[self.sign](values, self.threshold)

    def margin(self, values: np.ndarray) -> np.ndarray:
        """The room to spare, from -1 to 1 whatever the unit; negative where the bound is broken."""
        room = self.threshold - values if self.is_ceiling else values - self.threshold
        return room / np.maximum(values + (self.threshold or 1), np.finfo(float).tiny)


@dataclass(frozen=True)
class Limit:
    """The values that one parameter may take: those listed, or else all from `low` to `high`."""

    text: str
    parameter: str
    low: float = -math.inf
    high: float = math.inf
    listed: tuple[int, ...] = ()

    def allows(self, values: Any) -> Any:
        return np.isin(values, self.listed) if self.listed else (values >= self.low) & (values <= self.high)


def parse_requirements(texts: Iterable[str]) -> tuple[list[Requirement], list[Limit]]:
    """Those on statistics, and those on parameters. Raises InputError."""
    parsed = [_parsed(text) for text in dict.fromkeys([texts] if isinstance(texts, str) else texts)]
    return (
        [each for each in parsed if isinstance(each, Requirement)],
        [each for each in parsed if isinstance(each, Limit)],
    )


def parse_column(text: str) -> str:
    """A parameter or `<metric>_<statistic>`. Latency may go without `_us`, and a percentile may have a p."""
    name = re.sub(r"[\s.-]+", "_", text.strip().lower())
    name = re.sub(r"_p(?=\d+$)", "_", re.sub(r"^latency(?!_us)|^(?=p\d+$)", "latency_us_", name))
    name = SETTING_OF.get(name, name).replace("__", "_").replace("_median", "_50").strip("_")
    if name in PARAMETERS or name in RESULT_COLUMNS:
        return name
    if metric := next((each for each in (name, split_column(name)[0]) if each in METRICS), None):
        raise InputError(f"name a statistic of {metric}, as in {metric}_mean: one of {', '.join(STATISTICS)}")
    close = get_close_matches(name, [*PARAMETERS, *RESULT_COLUMNS], 1)
    way_out = f"did you mean {close[0]}?" if close else f"the metrics are {', '.join(METRICS)}"
    raise InputError(f"{text!r} is neither a parameter nor a <metric>_<statistic>; {way_out}")


def split_column(column: str) -> tuple[str, str]:
    """The metric and the statistic."""
    metric, _, statistic = column.rpartition("_")
    return metric, statistic


def _parsed(text: str) -> Requirement | Limit:
    if not (match := _FORM.fullmatch(text)):
        raise InputError(
            f"{text!r} is not a requirement like 'latency_us_99<=50ms' or 'pub_count=5'. "
            "Give one at a time, in quotes, or the shell takes < and > for itself"
        )
    try:
        column, sign, value = parse_column(match[1]), _SIGNS.get(match[2], match[2]), match[3].strip()
        build = _limit if column in PARAMETERS else _requirement
        return build(f"{column}{sign}{value}", column, sign, value)
    except InputError as error:
        raise InputError(f"in {text!r}: {error}") from None


def _requirement(text: str, column: str, sign: str, value: str) -> Requirement:
    metric, _ = split_column(column)
    units = next(units for ending, units in _UNITS.items() if metric.endswith(ending))
    bits_each = 8 if value.endswith(("B/s", "Bps")) else 1
    threshold = float(f"{quantity(value, units) * bits_each:.12g}")  # so that 50ms is exactly 50,000
    if threshold < 0:
        raise InputError(f"{metric} is never negative")
    if sign == "=" and threshold:
        raise InputError("a measurement is hardly ever exact; use <= or >=")
    return Requirement(text, column, "<=" if sign == "=" else sign, threshold)


def _limit(text: str, parameter: str, sign: str, value: str) -> Limit:
    parse = PARSERS[parameter]
    if sign.startswith("<"):
        return Limit(text, parameter, high=parse(value) - (sign == "<"))
    if sign.startswith(">"):
        return Limit(text, parameter, low=parse(value) + (sign == ">"))
    if ".." in value:
        low, high = map(parse, value.split("..", 1))
        return Limit(text, parameter, low, high)
    listed = tuple(sorted(set(map(parse, value.split(",")))))
    return Limit(text, parameter, listed[0], listed[-1], listed)

"""What counts as a regression: `p99>+10%`, `avg_throughput_mbps_mean<-5%`, `p99>+2ms`, `delivered<-1pt`."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Statistic
from ddsq.spec.requirements import parse_columns
from ddsq.spec.units import PERCENT, format_number, format_quantity, parse_number, quantity

_FORM = re.compile(r"\s*([^<>\s][^<>]*?)\s*([<>])=?\s*([+-]?)\s*(\.?\d.*?)\s*")
_POINTS = re.compile(r"\s*(pt|pp|points?)$", re.IGNORECASE)


@dataclass(frozen=True)
class Gate:
    """A limit on how far a statistic may move in one direction."""

    text: str
    statistic: Statistic
    direction: int  #: 1 if a rise is the regression, and -1 if a fall is
    relative: bool  #: changes are then differences of logs
    limit: float  #: of the change times `direction`

    def format(self, change: float) -> str:
        """Such as `+25%` or `-3 ms`."""
        sign = "-" if change < 0 else "+"
        if math.isinf(change):
            return "?"
        if self.relative:
            return f"{sign}{format_number(round(abs(100 * math.expm1(change)), 1))}%"
        unit = self.statistic.metric.unit
        return sign + format_quantity(round(abs(change), 6), "pt" if unit == "%" else unit)


def parse_gates(texts: str | Iterable[str], declarations: Declarations) -> list[Gate]:
    """One that names no topic holds for each. Raises InputError."""
    typed = [texts] if isinstance(texts, str) else texts
    return list(dict.fromkeys(gate for text in typed for gate in _parsed(text, declarations)))


def _parsed(text: str, declarations: Declarations) -> list[Gate]:
    match = _FORM.fullmatch(text)
    if not match:
        raise InputError(
            f"{text!r} is not a change like 'p99>+10%', 'p99>+2ms' or 'delivered<-1pt', in quotes"
        )
    name, side, sign, amount = match.groups()
    expected = "+" if side == ">" else "-"
    relative = amount.endswith("%")
    if sign != expected and (sign or not relative):
        raise InputError(f"{text!r} must give a change, as in '{name}{side}{expected}{amount}'")
    direction = 1 if side == ">" else -1
    gates = []
    for statistic in parse_columns(name, declarations):
        if not isinstance(statistic, Statistic):
            raise InputError(f"{name} is a parameter; name a result, as in 'p99>+10%'")
        if not sign and statistic.metric.unit == "%":
            raise InputError(f"{text!r} must give a change, as in '{name}{side}{expected}1pt'")
        if not relative:
            limit = parse_number(_POINTS.sub("", amount), statistic.metric.unit)
        elif (ratio := 1 + direction * quantity(amount, PERCENT) / 100) > 0:
            limit = abs(math.log(ratio))
        else:
            raise InputError(f"{text!r}: nothing falls by 100% or more")
        gates.append(
            Gate(f"{statistic.column}{side}{expected}{amount}", statistic, direction, relative, limit)
        )
    return gates


def watched(declarations: Declarations, columns: Iterable[str]) -> list[Gate]:
    """What to show of `columns` when the user names nothing: how each metric's main statistics moved."""
    texts = []
    for column in columns:
        metric, name = declarations.statistics[column]
        is_main = name in ("", "mean") or (metric.kind == "latency" and name == "99")
        repeats_another = metric.distribution and metric.kind in ("message_rate", "message_count", "delivery")
        is_count = metric.cumulative and metric.kind == "other"
        if metric.modelled and is_main and not (metric.summed or repeats_another or is_count):
            amount = "1pt" if metric.kind in ("loss", "delivery") else "10%"
            texts.append(f"{column}<-{amount}" if metric.worse == "lower" else f"{column}>+{amount}")
    return parse_gates(texts, declarations)

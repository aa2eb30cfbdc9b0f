"""Requirements as people type them: `latency_us_99<=50ms`, `pub_count=5`, `sub_count=1..25`."""

import math
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ddsq.errors import InputError, UnknownParameterError
from ddsq.spec.declarations import Declarations, hint, in_topic, topics_of
from ddsq.spec.metrics import SINGLE, STATISTICS, Metric, Statistic
from ddsq.spec.names import plain_word
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.space import in_order
from ddsq.spec.units import parse_number

#: A mean says nothing of the messages that never came, so a bound on one also asks for this share of them.
LEAST_DELIVERED_PERCENTAGE = 99

_COMPARE = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_SIGNS = {"≤": "<=", "≥": ">=", "==": "=", "=<": "<=", "=>": ">="}
_FORM = re.compile(r"\s*([^<>=≤≥\s][^<>=≤≥]*?)\s*(<=|>=|==|=<|=>|[<>=≤≥])\s*([^<>=\s][^<>=]*)")


@dataclass(frozen=True)
class Requirement:
    """A bound on one statistic, in the metric's own unit."""

    text: str  #: spelt out in full, with its unit; `parse_requirements` reads it back
    statistic: Statistic
    sign: str
    threshold: float

    @property
    def column(self) -> str:
        return self.statistic.column

    @property
    def is_ceiling(self) -> bool:
        return self.sign.startswith("<")

    def met_by(self, values: Any) -> Any:
        """For a number or an array of them. False where a value is missing. See also `spec.verdicts`."""
        return _COMPARE[self.sign](values, self.threshold)


@dataclass(frozen=True)
class Constraint:
    """The values that one parameter may take: those listed, or else all from `low` to `high`."""

    text: str
    parameter: Parameter
    low: float = -math.inf
    high: float = math.inf
    listed: tuple[Value, ...] = ()

    def allows(self, value: Value) -> bool:
        if self.listed:
            return value in self.listed
        if value is None or isinstance(value, str):
            return False
        if value == 0 and self.parameter.zero_means:
            return self.high == math.inf or self.low == 0
        return self.low <= value <= self.high

    def mask(self, column: Any) -> Any:
        """`allows` for each value of a pandas column, as a boolean array."""
        allowed = [value for value in column.dropna().unique().tolist() if self.allows(value)]
        return (column.isin(allowed) | (column.isna() & self.allows(None))).to_numpy()


def parse_requirements(
    texts: str | Iterable[str], declarations: Declarations
) -> tuple[list[Requirement], list[Constraint]]:
    """Those on results, and those on parameters. One that names no topic holds for each. Raises InputError."""
    parsed = []
    for text in [texts] if isinstance(texts, str) else texts:
        parsed += _parsed(text, declarations)
    parsed = list(dict.fromkeys(parsed))
    return (
        [each for each in parsed if isinstance(each, Requirement)],
        [each for each in parsed if isinstance(each, Constraint)],
    )


def delivery_requirements(
    statistics: Iterable[Statistic], requirements: Sequence[Requirement], declarations: Declarations
) -> list[Requirement]:
    """What must also hold for a mean, std or min of `statistics` to count, unless `requirements` settle it."""
    bounded = {requirement.statistic.metric.name for requirement in requirements}
    texts = [
        f"{each.metric.delivery}>={LEAST_DELIVERED_PERCENTAGE}"
        for each in statistics
        if each.name in ("mean", "std", "min")
        and each.metric.delivery in declarations.statistics
        and each.metric.delivery not in bounded
    ]
    return parse_requirements(texts, declarations)[0]


def parse_columns(text: str, declarations: Declarations) -> list[Parameter | Statistic]:
    """What a name stands for: one column or, if it names no topic where there are several, one of each topic.

    A percentile may have a p. Alone, as in `p99`, it is of the latency. Raises InputError.
    """
    name = plain_word(text)
    if (
        found := _find(text.strip(), declarations)
        or _find(name, declarations)
        or _find(name.replace(".", "_"), declarations)
    ):
        return [found]
    in_topics = [_find(in_topic(topic, name), declarations) for topic in topics_of(declarations.statistics)]
    if any(in_topics):
        return [found for found in in_topics if found]
    if metric := declarations.find_metric(name) or declarations.find_metric(name.rpartition("_")[0]):
        if metric.distribution:
            raise InputError(
                f"name a statistic of {metric.name}, as in {metric.name}_mean: one of {', '.join(STATISTICS)}"
            )
        raise InputError(f"{metric.name} is one number for each test, so it takes no statistic")
    way_out = hint(name, [*declarations.names, *declarations.statistics])
    if "did you mean" not in way_out:
        metrics = ", ".join(metric.name for metric in declarations.metrics)
        way_out = f"; the parameters are {', '.join(declarations.names)}; the metrics are {metrics}"
    raise UnknownParameterError(text, f"{text!r} is neither a parameter nor a result{way_out}")


def parse_column(text: str, declarations: Declarations) -> Parameter | Statistic:
    """Like `parse_columns`, where only one will do."""
    first, *others = parse_columns(text, declarations)
    if others:
        example = first.name if isinstance(first, Parameter) else first.column
        raise InputError(f"each topic has its own {text}; name one, as in {example}")
    return first


def _find(name: str, declarations: Declarations) -> Parameter | Statistic | None:
    if found := declarations.find_parameter(name) or declarations.statistics.get(name):
        return found
    if (metric := declarations.find_metric(name)) and not metric.distribution:
        return Statistic(metric, SINGLE)
    topic, _, rest = name.rpartition(".")
    head, _, last = rest.rpartition("_")
    statistic = "50" if last == "median" else last.removeprefix("p")
    if statistic not in STATISTICS:
        return None
    if head:
        metric = declarations.find_metric(in_topic(topic, head))
    else:
        own = [
            each
            for each in declarations.metrics
            if each.distribution and each.name.rpartition(".")[0] == topic
        ]
        metric = next((each for each in own if each.kind == "latency"), own[0] if len(own) == 1 else None)
    return Statistic(metric, statistic) if metric and metric.distribution else None


def _parsed(text: str, declarations: Declarations) -> list[Requirement | Constraint]:
    if not (match := _FORM.fullmatch(text)):
        raise InputError(
            f"{text!r} is not a requirement like 'latency_us_99<=50ms' or 'pub_count=5'. "
            "Give one at a time, in quotes, or the shell takes < and > for itself"
        )
    sign, value = _SIGNS.get(match[2], match[2]), match[3].strip()
    columns = parse_columns(match[1], declarations)
    try:
        return [
            _constraint(each, sign, value) if isinstance(each, Parameter) else _requirement(each, sign, value)
            for each in columns
        ]
    except InputError as error:
        raise InputError(f"in {text!r}: {error}") from None


def _requirement(statistic: Statistic, sign: str, value: str) -> Requirement:
    metric = statistic.metric
    threshold = _number(value, metric)
    if metric.min is not None and threshold < metric.min:
        raise InputError(
            f"{metric.name} is never {'negative' if metric.min == 0 else f'below {metric.min:g}'}"
        )
    if value[-1].isdigit() and not any(map(str.isdigit, metric.unit)):
        value += metric.unit
    text = f"{statistic.column}{sign}{value}"
    if sign == "=":
        if threshold not in (metric.min, metric.max):
            raise InputError("a measurement is hardly ever exact; use <= or >=")
        sign = "<=" if threshold == metric.min else ">="
    return Requirement(text, statistic, sign, threshold)


def _number(value: str, metric: Metric) -> float:
    try:
        return parse_number(value, metric.unit)
    except InputError:
        if metric.unit:
            raise
        raise InputError(
            f"no unit is declared for {metric.name}, so give a bare number, not {value!r}"
        ) from None


def _constraint(parameter: Parameter, sign: str, value: str) -> Constraint:
    text = f"{parameter.name}{sign}{value}"
    if sign == "=" and (".." not in value or parameter.is_text):
        words = [value] if value in parameter.choices else value.split(",")
        return Constraint(
            text, parameter, listed=tuple(in_order([parameter.checked(word) for word in words]))
        )
    if sign == "=":
        low, high = (_bound(parameter, end) for end in value.split("..", 1))
        return Constraint(text, parameter, low, high)
    bound = _bound(parameter, value)
    if sign.startswith("<"):
        return Constraint(text, parameter, high=bound if sign == "<=" else _next(parameter, bound, -1))
    return Constraint(text, parameter, low=bound if sign == ">=" else _next(parameter, bound, 1))


def _bound(parameter: Parameter, typed: str) -> float:
    bound = parameter.parse(typed)
    if bound is None or isinstance(bound, str):
        raise InputError(f"{typed!r} is not a number, so it cannot be a bound; list the values instead")
    return bound


def _next(parameter: Parameter, bound: float, direction: int) -> float:
    return math.nextafter(bound, direction * math.inf) if parameter.type == "number" else bound + direction

"""A metric: something that a test measures."""

import math
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from ddsq.spec.names import COLUMN_PATTERN
from ddsq.spec.parameters import is_unset
from ddsq.spec.settings import Settings, plain
from ddsq.spec.units import format_quantity

PERCENTILES = (1, 2, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 99)
STATISTICS = ("mean", "std", "min", "max", *map(str, PERCENTILES))
#: The one statistic of a metric that is a single number for each test.
SINGLE = ""
FEWEST_SAMPLES = 10


class Metric(Settings):
    """Plain data, which testbed files, datasets and models hold as it is."""

    name: Annotated[str, Field(pattern=COLUMN_PATTERN)]
    label: str = ""  #: for people, such as "latency"
    description: str = ""
    unit: str = ""
    worse: Annotated[Literal["higher", "lower"] | None, BeforeValidator(plain)] = None  #: None if not known
    min: float | None = 0
    max: float | None = None  #: for each subscriber, if it is `summed`
    distribution: bool = False  #: a column for each of STATISTICS, rather than one number
    #: What it is, for the code that knows such things: a model's trend, or the loss beside a recommendation.
    kind: Literal["latency", "bit_rate", "message_rate", "message_count", "loss", "delivery", "other"] = (
        "other"
    )
    summed: bool = False  #: a total over the subscribers
    cumulative: bool = (
        False  #: grows or settles as a test goes on, so tests of other durations do not compare
    )
    samples: str | None = None  #: the metric that counts the values behind it
    #: The metric that gives the percentage of due messages that came. Where a test has that one, a message
    #: that never came counts as infinitely late in `max` and the percentiles, and not at all in the rest.
    delivery: str | None = None
    modelled: bool = True  #: False for bookkeeping, which `train` passes over
    aliases: tuple[str, ...] = ()
    per_topic: bool = False  #: each topic of a test has its own

    def but(self, **changes: Any) -> "Metric":
        return Metric(**{**self.model_dump(exclude_defaults=True), **changes})

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def statistics(self) -> tuple[str, ...]:
        return STATISTICS if self.distribution else (SINGLE,)

    def column(self, statistic: str) -> str:
        return f"{self.name}_{statistic}" if self.distribution else self.name

    @property
    def columns(self) -> list[str]:
        return [self.column(statistic) for statistic in self.statistics]

    def format(self, value: Any) -> str:
        """For people: `74.5 ms`. Takes a frame's nulls too."""
        return format_quantity(None if is_unset(value) else float(value), self.unit)

    def format_interval(self, value: Any, low: Any, high: Any) -> str:
        """Such as `39.7 ms (39.6 to 39.8)`, or the value alone where the ends read alike."""
        shown, ends = self.format(value), [self.format(low), self.format(high)]
        if ends[0] == ends[1]:
            return shown
        unit = f" {shown.partition(' ')[2]}"
        if all(end.endswith(unit) for end in ends):
            ends = [end.removesuffix(unit) for end in ends]
        return f"{shown} ({ends[0]} to {ends[1]})"


class Statistic(NamedTuple):
    """One result column: a statistic of a metric."""

    metric: Metric
    name: str  #: one of STATISTICS, or SINGLE

    @property
    def column(self) -> str:
        return self.metric.column(self.name)

    @property
    def title(self) -> str:
        """Such as `p99 latency`."""
        prefix = f"p{self.name}" if self.name.isdigit() else self.name
        return f"{prefix} {self.metric.title}".strip()

    @property
    def fewest_samples(self) -> int:
        """With fewer, not one sample is expected beyond it, so it proves nothing. The extremes count as p99."""
        if self.name in ("min", "max"):
            return 100
        if not self.name.isdigit():
            return FEWEST_SAMPLES
        return max(FEWEST_SAMPLES, math.ceil(100 / min(int(self.name), 100 - int(self.name))))

"""What the report shows, in which units, and how it writes numbers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.units import DURABILITIES


class Quantity(NamedTuple):
    metric: str
    title: str
    unit: str
    scale: float  #: from the dataset's unit to `unit`
    statistics: tuple[str, ...]
    colour: str

    def column(self, statistic: str) -> str:
        return f"{self.metric}_{statistic}"

    def label(self, statistic: str) -> str:
        return f"{self.title}, {statistic_name(statistic)} ({self.unit})"


QUANTITIES = (
    Quantity("latency_us", "Latency", "ms", 1e-3, ("mean", "50", "99"), "#1f63b5"),
    Quantity("avg_throughput_mbps", "Throughput", "Mbit/s", 1, ("mean", "50", "1"), "#0b7f6b"),
)
TITLES = dict(
    zip(
        PARAMETERS,
        ("Data length (bytes)", "Publishers", "Subscribers", "Reliability", "Multicast", "Durability"),
        strict=True,
    )
)
#: The parameters that are kinds, not amounts.
LEVELS = {
    "reliability": ("best effort", "reliable"),
    "multicast": ("unicast", "multicast"),
    "durability": tuple(name.replace("_", " ") for name in DURABILITIES),
}


def statistic_name(statistic: str) -> str:
    return f"p{statistic}" if statistic.isdigit() else statistic


def figures(number: float | None) -> str:
    """To three significant figures, with no exponent."""
    if number is None or not np.isfinite(number):
        return "–"
    return (
        f"{number:,.0f}"
        if abs(number) >= 100
        else np.format_float_positional(number, 3, fractional=False, trim="-")
    )


def decimals(number: float | None) -> str:
    if number is None or not np.isfinite(number):
        return "–"
    return f"{number:.2f}" if abs(number) < 100 else f"{number:.0e}"


def value_name(parameter: str, value: float) -> str:
    return LEVELS[parameter][int(value)] if parameter in LEVELS else f"{value:,.0f}"


def described(configurations: pd.DataFrame) -> list[str]:
    """Such as `512 B, 5 pub, 10 sub, reliable, unicast, volatile`."""
    form = "{} B, {} pub, {} sub, {}, {}, {}"
    rows = configurations[list(PARAMETERS)].to_numpy().tolist()
    return [form.format(*map(value_name, PARAMETERS, row)) for row in rows]


def sample(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.sample(most, random_state=0).sort_index()

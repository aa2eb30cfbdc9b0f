"""Which configurations to consider when the user lists none."""

import bisect
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ddsq.campaign.file import Campaign
from ddsq.campaign.limits import LIMITS
from ddsq.errors import InputError
from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.requirements import Limit
from ddsq.spec.space import Space
from ddsq.spec.units import PARSERS

#: A larger space is searched at lengths and counts that lie evenly on a log scale.
GRID_SIZE = 200_000
COARSE_LENGTHS = 48
_SIZES = PARAMETERS[:3]


def known_space(campaign: Campaign | None, rows: pd.DataFrame) -> Space:
    """The campaign's space; without one, the range of `rows`; without those, the defaults."""
    if campaign and campaign.sampling.method != "list":
        return campaign.space
    if rows.empty:
        return Space()
    axes = {name: sorted(set(rows[name].tolist())) for name in PARAMETERS}
    return Space.model_validate(axes | {name: range(axes[name][0], axes[name][-1] + 1) for name in _SIZES})


def limited(space: Space, limits: Sequence[Limit], reach: bool) -> Space:
    """`space` under `limits`. Raises InputError if they contradict each other.

    Values and ranges that the user spells out replace the axis. A single bound trims it; with `reach`,
    one beyond its end extends it.
    """
    axes = {
        name: _limited_axis(axis, [limit for limit in limits if limit.parameter == name], reach)
        for name, axis in space
    }
    return Space.model_validate(axes)


def _limited_axis(axis: Sequence[int], limits: list[Limit], reach: bool) -> Sequence[int]:
    low = max((limit.low for limit in limits), default=-math.inf)
    high = min((limit.high for limit in limits), default=math.inf)
    bounds = [int(bound) for bound in (low, high) if math.isfinite(bound)]
    values: Sequence[int] = axis[bisect.bisect_left(axis, low) : bisect.bisect_right(axis, high)]
    if listed := [value for limit in limits for value in limit.listed]:
        values = [value for value in listed if all(limit.allows(value) for limit in limits)]
    elif len(bounds) == 2:
        values = range(bounds[0], bounds[1] + 1)
    elif not values:
        values = bounds if _is_possible(limits[0].parameter, bounds[0]) else []
    elif reach and bounds and not axis[0] <= bounds[0] <= axis[-1]:
        values = range(min(axis[0], *bounds), max(axis[-1], *bounds) + 1)
    if not values:
        raise InputError(f"no value satisfies {' and '.join(limit.text for limit in limits)}")
    return values


def _is_possible(parameter: str, value: int) -> bool:
    try:
        return PARSERS[parameter](value) == value
    except InputError:
        return False


def grid(space: Space, fine_lengths: bool) -> pd.DataFrame:
    """Every configuration of `space`, or up to GRID_SIZE of them that include the ends of each axis.

    Unless `fine_lengths`, a range of lengths is stepped through coarsely, or the best picks would be one
    configuration many times over, a byte apart.
    """
    axes = sorted(space, key=lambda named: len(named[1]))
    room, values = float(GRID_SIZE), {}
    for done, (name, axis) in enumerate(axes):
        count = max(4, int(room ** (1 / (len(axes) - done))))
        if name != "datalen_bytes":
            count = min(2 * count, max(4, int(room)))  # counts matter to the last one, so they get more
        elif isinstance(axis, range) and not fine_lengths:
            count = min(count, COARSE_LENGTHS)
        values[name] = _thinned(axis, count)
        room /= len(values[name])
    columns = np.meshgrid(*(values[name] for name in PARAMETERS), indexing="ij")
    return pd.DataFrame({name: column.ravel() for name, column in zip(PARAMETERS, columns, strict=True)})


def _thinned(axis: Sequence[int], count: int) -> np.ndarray:
    if len(axis) <= count:
        return np.array(axis)
    wanted = np.geomspace(axis[0], axis[-1], count)
    if isinstance(axis, range):
        return np.unique(axis.start + np.rint((wanted - axis.start) / axis.step).astype(int) * axis.step)
    return np.unique(np.array(axis)[np.searchsorted(axis, wanted).clip(max=len(axis) - 1)])


def within(configurations: pd.DataFrame, limits: Sequence[Limit]) -> pd.DataFrame:
    """Raises InputError, naming the limit that leaves nothing."""
    for limit in limits:
        values = configurations[limit.parameter].to_numpy()
        configurations = configurations[limit.allows(values)]
        if len(values) and configurations.empty:
            raise InputError(f"{limit.text} leaves no candidate; they have {values.min()} to {values.max()}")
    return configurations


def runnable(configurations: pd.DataFrame, workloads: Sequence[str]) -> pd.DataFrame:
    """Those that each of `workloads` can measure. Raises InputError, with the reason, if that is none."""
    for limits in (LIMITS[workload] for workload in workloads if workload in LIMITS):
        for name in PARAMETERS:
            values = configurations[name]
            refused = {
                value: why for value in values.unique().tolist() if (why := limits.refusal(name, value))
            }
            configurations = configurations[~values.isin(refused)]
            if refused and configurations.empty:
                raise InputError(next(iter(refused.values())))
    return configurations

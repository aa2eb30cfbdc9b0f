"""Which configurations to consider when the user lists none."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ddsq.campaign.campaign import Campaign
from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations, topics_of
from ddsq.spec.frames import completed, typed_column, values_of
from ddsq.spec.parameters import Parameter, Role
from ddsq.spec.requirements import Constraint
from ddsq.spec.space import Axis, Space, between, in_order
from ddsq.spec.standard import BASE_PROFILE, WORKLOAD
from ddsq.store.versions import WORKLOAD_VERSION
from ddsq.workloads.registry import built_in_workloads

#: A larger space is searched at values that lie evenly on each parameter's scale, or else at random.
GRID_SIZE = 200_000
#: Values tried of a long range. With more, the best picks would be one configuration many times, a byte apart.
COARSE_STEPS = 48
#: An axis of up to this many values, such as a count of subscribers, is not made coarse.
SHORT_AXIS = 500


def known_space(declarations: Declarations, campaign: Campaign | None, rows: pd.DataFrame) -> Space:
    """The campaign's space; without one, what `rows` span; without those, the defaults.

    A load spans the measured range. Any other parameter takes the values that were measured.
    """
    axes: dict[str, Axis] = {}
    method = campaign.sampling.method if campaign else "list"
    if len(rows) and method in ("list", "tune"):
        for parameter in declarations.parameters:
            if parameter.name in rows and parameter.name != WORKLOAD_VERSION.name:
                axes[parameter.name] = measured_axis(parameter, rows, parameter.role is Role.LOAD)
    if campaign and method != "list":
        axes |= campaign.space.axes
        if campaign.base_profiles:
            axes[BASE_PROFILE.name] = in_order([each.label for each in campaign.base_profiles.values()])
    return Space.of(declarations, axes)


def measured_axis(parameter: Parameter, rows: pd.DataFrame, fill_in: bool) -> Axis:
    """The values in `rows` and, with `fill_in`, the numbers between them."""
    values = in_order(values_of(parameter, rows[parameter.name].drop_duplicates()))
    numbers = [value for value in values if _is_on_scale(parameter, value)]
    if not fill_in or parameter.type == "category" or len(numbers) < 2:
        return values
    filled = between(parameter, numbers[0], numbers[-1])
    if isinstance(filled, range) and len(numbers) == len(values):
        return filled
    return in_order([*values, *thinned(parameter, filled, SHORT_AXIS)])


def _is_on_scale(parameter: Parameter, value: object) -> bool:
    return value is not None and not (value == 0 and parameter.zero_means)


def limited(space: Space, constraints: Sequence[Constraint], reach: bool) -> Space:
    """`space` under `constraints`. Raises InputError if they contradict each other.

    Values and ranges that the user spells out replace the axis. A single bound trims it; with `reach`,
    one beyond its end extends it.
    """
    axes = dict(space.axes)
    for parameter in dict.fromkeys(constraint.parameter for constraint in constraints):
        own = [constraint for constraint in constraints if constraint.parameter == parameter]
        axes[parameter.name] = _limited_axis(parameter, space.axis(parameter.name), own, reach)
        if not axes[parameter.name]:
            raise InputError(f"no value satisfies {' and '.join(constraint.text for constraint in own)}")
    return Space.of(space.declarations, axes)


def _limited_axis(parameter: Parameter, axis: Axis, constraints: list[Constraint], reach: bool) -> Axis:
    def allowed(values: Axis) -> Axis:
        return in_order([value for value in values if all(each.allows(value) for each in constraints)])

    if listed := [value for constraint in constraints for value in constraint.listed]:
        return allowed(listed)
    low, high = max(each.low for each in constraints), min(each.high for each in constraints)
    bounds = [bound for bound in (low, high) if math.isfinite(bound)]
    if len(bounds) == 2:
        return between(parameter, low, high) if low <= high else ()
    if isinstance(axis, range):
        skipped = math.ceil((max(low, axis[0]) - axis[0]) / axis.step)
        values: Axis = range(axis[0] + skipped * axis.step, int(min(high, axis[-1])) + 1, axis.step)
        ends = [axis[0], axis[-1]]
    else:
        values, ends = allowed(axis), [value for value in axis if _is_on_scale(parameter, value)]
    if not values:
        return [bound for bound in bounds if not parameter.refusal(bound)]
    if reach and ends and not ends[0] <= bounds[0] <= ends[-1]:
        return between(parameter, min(ends[0], *bounds), max(ends[-1], *bounds))
    return values


def grid(space: Space, fine: str | None = None) -> pd.DataFrame:
    """A column for each axis: every configuration, or up to GRID_SIZE that include the ends of each axis.

    A long range is stepped through coarsely, unless it is that of the parameter `fine`.
    """
    shortest_first = sorted(space.axes, key=lambda name: len(space.axes[name]))
    room, values = float(GRID_SIZE), {}
    for done, name in enumerate(shortest_first):
        parameter, axis = space.declarations.parameter(name), space.axes[name]
        count = max(4, int(room ** (1 / (len(shortest_first) - done))))
        if name == fine:
            count = max(count, SHORT_AXIS)
        elif len(axis) <= SHORT_AXIS:
            count = min(2 * count, max(4, int(room)))  # counts matter to the last one, so they get more
        else:
            count = min(count, COARSE_STEPS)
        values[name] = typed_column(parameter, list(thinned(parameter, axis, count)))
        room /= len(values[name])
    sizes = [len(values[name]) for name in space.axes]
    if math.prod(sizes) <= GRID_SIZE:
        positions = _every_position(sizes)
    else:
        whole = list(space.axes).index(fine) if fine and fine in space.axes else None
        positions = _sampled_positions(sizes, whole)
    return pd.DataFrame(
        {name: values[name].array.take(chosen) for name, chosen in zip(space.axes, positions, strict=True)},
        index=pd.RangeIndex(len(positions[0]) if positions else 1),
    )


def _every_position(sizes: Sequence[int]) -> list[np.ndarray]:
    index = np.arange(math.prod(sizes))
    return [index // math.prod(sizes[number + 1 :]) % size for number, size in enumerate(sizes)]


def _sampled_positions(sizes: Sequence[int], whole: int | None) -> list[np.ndarray]:
    """Each draw comes with every value of the axis numbered `whole`, if there is one."""
    rng, times = np.random.default_rng(0), 1 if whole is None else sizes[whole]
    draws = GRID_SIZE // times
    return [
        np.tile(np.arange(size), draws) if number == whole else rng.integers(size, size=draws).repeat(times)
        for number, size in enumerate(sizes)
    ]


def thinned(parameter: Parameter, axis: Axis, count: int) -> Axis:
    if len(axis) <= count or parameter.type == "category":
        return axis
    skipped = sum(value is None or (value == 0 and parameter.scale == "log") for value in axis[:2])
    numbers = axis[skipped:]
    steps = np.geomspace if parameter.scale == "log" and numbers[0] > 0 else np.linspace
    wanted = steps(numbers[0], numbers[-1], max(2, count - skipped))
    if isinstance(numbers, range):
        positions = np.rint((wanted - numbers.start) / numbers.step).astype(int)
    else:
        positions = np.searchsorted(numbers, wanted).clip(max=len(numbers) - 1)
    return [*axis[:skipped], *(numbers[position] for position in np.unique(positions).tolist())]


def within(configurations: pd.DataFrame, constraints: Sequence[Constraint]) -> pd.DataFrame:
    """Raises InputError, naming the constraint that leaves nothing."""
    for constraint in constraints:
        parameter = constraint.parameter
        values = configurations[parameter.name]
        configurations = configurations[constraint.mask(values)]
        if len(values) and configurations.empty:
            offered = [
                parameter.format(value) for value in measured_axis(parameter, values.to_frame(), False)
            ]
            shown = ", ".join(offered) if len(offered) < 6 else f"{offered[0]} to {offered[-1]}"
            raise InputError(f"{constraint.text} leaves no candidate; they have {shown}")
    return configurations


def runnable(
    declarations: Declarations, configurations: pd.DataFrame, campaign: Campaign | None
) -> pd.DataFrame:
    """Those that their workloads can measure, each once, with a column for every parameter.

    What a workload lacks is made null. Raises InputError, with the reason, if none is left.
    """
    frame = completed(declarations, configurations)
    if WORKLOAD.name not in frame:
        return frame.drop_duplicates()
    for parameter in declarations.parameters:
        if parameter.workloads:
            has_it = frame[WORKLOAD.name].isin(list(parameter.workloads))
            frame[parameter.name] = frame[parameter.name].where(has_it)
    for workload, own in _limits_by_workload(declarations, campaign).items():
        for parameter in own.parameters:
            if parameter.name not in frame or parameter.name == WORKLOAD.name:
                continue
            values = values_of(parameter, frame[parameter.name].dropna().drop_duplicates())
            refused = {value: why for value in values if (why := parameter.refusal(value))}
            if refused:
                frame = frame[
                    ~(frame[parameter.name].isin(list(refused)) & (frame[WORKLOAD.name] == workload))
                ]
                if frame.empty:
                    raise InputError(f"with {workload}, {next(iter(refused.values()))}")
    return frame.drop_duplicates()


def _limits_by_workload(declarations: Declarations, campaign: Campaign | None) -> Mapping[str, Declarations]:
    if campaign:
        return campaign.declarations_by_workload
    built_in, topics = built_in_workloads(), topics_of(declarations.names)
    names = map(str, declarations.parameter(WORKLOAD.name).choices.values())
    return {name: built_in[name].declarations.with_topics(topics) for name in names if name in built_in}

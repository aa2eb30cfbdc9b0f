"""The cases of a tune: each load on each link, under all of which one answer must hold."""

import itertools
import math
from collections.abc import Callable

from ddsq.campaign.campaign import Campaign
from ddsq.errors import InputError
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.space import Axis, in_order
from ddsq.spec.standard import WORKLOAD

MOST_CASES = 64


def cases_of(campaign: Campaign, is_chosen: Callable[[Parameter], bool]) -> list[dict[str, Value]]:
    """Every value of a list, and both ends of a range; the likely hardest first. Raises InputError."""
    values = {}
    for name, axis in campaign.space.axes.items():
        parameter = campaign.declarations.parameter(name)
        if is_chosen(parameter):
            continue
        _, typed = campaign.typed_axes.get(name, ((), None))
        is_range = isinstance(typed, dict) and len(typed) == 2 and parameter.type != "category"
        values[name] = _hardest_first(parameter, in_order([axis[0], axis[-1]]) if is_range else axis)
    if (count := math.prod(map(len, values.values()))) > MOST_CASES:
        raise InputError(
            f"this makes {count:,} loads and conditions, each to be confirmed, and the limit is {MOST_CASES}. "
            "Give ranges with no step, of which the ends are measured"
        )
    places = sorted(itertools.product(*(range(len(each)) for each in values.values())), key=sum)
    cases = [{name: values[name][at] for name, at in zip(values, place, strict=True)} for place in places]
    workloads = [{WORKLOAD.name: workload} for workload in campaign.workloads]
    return [case for case in cases if any(not campaign.refusal(case | each) for each in workloads)]


def _hardest_first(parameter: Parameter, axis: Axis) -> Axis:
    """A guess, which the search corrects: more of anything is harder, but for the link's rate."""
    if parameter.type == "category" or len(axis) > MOST_CASES:
        return axis
    ascending = sorted(
        axis, key=lambda value: math.inf if value == 0 and parameter.zero_means else value or 0
    )
    return ascending if parameter.name == LINK_PARAMETERS["rate"].name else ascending[::-1]

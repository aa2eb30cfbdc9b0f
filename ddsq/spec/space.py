"""The configurations that a campaign or a search may draw from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from ddsq.errors import InputError
from ddsq.spec.declarations import Configuration, Declarations
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.settings import plain

#: The values of one parameter: numbers ascend, after None if it is there. A range of whole numbers stays lazy.
Axis: TypeAlias = Sequence[Any]

MOST_STEPS = 1_000_000
#: On a log scale from 0, the least value above 0 is this share of the greatest.
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Space:
    """Parameters with no axis keep their defaults. The axes are in the order of the declarations."""

    declarations: Declarations
    axes: Mapping[str, Axis]

    @classmethod
    def of(cls, declarations: Declarations, axes: Mapping[str, Axis]) -> "Space":
        return cls(declarations, {name: axes[name] for name in declarations.names if name in axes})

    def axis(self, name: str) -> Axis:
        return self.axes.get(name, (self.declarations.parameter(name).default,))

    @cached_property
    def varying(self) -> list[Parameter]:
        return [self.declarations.parameter(name) for name, axis in self.axes.items() if len(axis) > 1]

    @cached_property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def holds(self, configuration: Configuration) -> bool:
        changes, complete = (
            self.declarations.changes(configuration),
            self.declarations.complete(configuration),
        )
        return changes.keys() <= self.axes.keys() and all(
            complete[name] in axis for name, axis in self.axes.items()
        )

    def at(self, index: int) -> dict[str, Value]:
        """The configuration at `index`, from 0 to `size` - 1, of the full grid. The first axis changes fastest."""
        configuration = {}
        for name, axis in self.axes.items():
            index, position = divmod(index, len(axis))
            configuration[name] = axis[position]
        return configuration


def parse_axis(parameter: Parameter, typed: Any, coarse: bool = False) -> Axis:
    """What one value, a list, or `{min, max, step}` stands for. Raises InputError.

    A range of fractions with no step takes round values: about a hundred, or a handful if `coarse`.
    """
    if not isinstance(typed, Mapping):
        values = typed if isinstance(typed, list | tuple) else [typed]
        if not values:
            raise InputError("the list is empty")
        return in_order([parameter.parse(value) for value in values])
    bounds = {plain(key): bound for key, bound in typed.items()}
    if not {"min", "max"} <= bounds.keys() <= {"min", "max", "step"}:
        raise InputError(f"a range has min, max and perhaps step, not {', '.join(typed) or 'nothing'}")
    low, high = parameter.parse(bounds["min"]), parameter.parse(bounds["max"])
    if not isinstance(low, int | float) or not isinstance(high, int | float):
        raise InputError("a range needs numbers at both ends; list the values instead")
    step = None
    if "step" in bounds:
        step = Parameter(name="step", unit=parameter.unit).parse(bounds["step"])
    if low > high or not (step is None or (isinstance(step, float) and step > 0)):
        raise InputError(f"no value lies between min {low} and max {high} in steps of {step or 1}")
    return between(parameter, low, high, step, coarse)


def between(
    parameter: Parameter, low: float, high: float, step: float | None = None, coarse: bool = False
) -> Axis:
    """The values from `low` to `high`, both included."""
    if parameter.type != "number":
        if step is not None and not step.is_integer():
            raise InputError(f"{parameter.name} takes whole numbers, so its step cannot be {step:g}")
        whole_numbers = range(math.ceil(low), math.floor(high) + 1, int(step or 1))
        if parameter.choices:
            return in_order([choice for choice in parameter.choices.values() if choice in whole_numbers])
        return whole_numbers
    if low == high:
        return (low,)
    if step is not None:
        if (high - low) / step > MOST_STEPS:
            raise InputError(f"this makes over {MOST_STEPS:,} steps")
        count = math.floor((high - low) / step + 1e-9)
        return tuple(_rounded(low + number * step) for number in range(count + 1))
    if parameter.scale == "log" and low >= 0:
        least = low or max(high * LEAST_SHARE, parameter.min or 0)
        digits = (10, 20, 50) if coarse else (*range(10, 30), *range(30, 60, 2), *range(60, 100, 5))
        decades = range(math.floor(math.log10(least)), math.floor(math.log10(high)) + 1)
        inner = [_rounded(each * 10.0 ** (decade - 1)) for decade in decades for each in digits]
    else:
        least, wanted = low, (high - low) / (4 if coarse else 100)
        decade = 10.0 ** math.floor(math.log10(wanted))
        pitch = max(each * decade for each in (1, 2, 5) if each * decade <= wanted * (1 + 1e-9))
        inner = [
            _rounded(number * pitch) for number in range(math.ceil(low / pitch), math.ceil(high / pitch))
        ]
    return in_order([low, high, *(value for value in inner if least <= value < high)])


def in_order(values: Sequence[Any]) -> Axis:
    """Each once. Words keep the order that they were given in."""
    given = [value for value in dict.fromkeys(values) if value is not None]
    if not any(isinstance(value, str) for value in given):
        given.sort()
    return (None, *given) if None in values else tuple(given)


def _rounded(number: float) -> float:
    return float(f"{number:.12g}")

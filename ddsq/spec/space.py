"""The configurations that a campaign may draw from."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from ddsq.errors import InputError
from ddsq.spec.configuration import PARAMETERS, Configuration
from ddsq.spec.settings import Settings, plain
from ddsq.spec.units import BYTES, PARSERS, whole


def parse_axis(parameter: str, value: Any) -> Sequence[int]:
    """The sorted values that one value, a list, or `{min, max, step}` stands for. A range stays lazy."""
    parse = PARSERS[parameter]
    if isinstance(value, range):
        return value
    if isinstance(value, Mapping):
        bounds = {plain(key): bound for key, bound in value.items()}
        if not {"min", "max"} <= bounds.keys() <= {"min", "max", "step"}:
            raise InputError(f"a range has min, max and perhaps step, not {', '.join(value) or 'nothing'}")
        low, high, step = parse(bounds["min"]), parse(bounds["max"]), whole(bounds.get("step", 1), BYTES)
        if low > high or step < 1:
            raise InputError(f"no value lies between min {low} and max {high} in steps of {step}")
        return range(low, high + 1, step)
    values = value if isinstance(value, list | tuple) else [value]
    if not values:
        raise InputError("the list is empty")
    return tuple(sorted({parse(each) for each in values}))


def _validate(value: Any, info: ValidationInfo) -> Sequence[int]:
    return parse_axis(str(info.field_name), value)


def _serialise(axis: Sequence[int]) -> Any:
    return {"min": axis[0], "max": axis[-1], "step": axis.step} if isinstance(axis, range) else list(axis)


Axis = Annotated[Sequence[int], PlainValidator(_validate), PlainSerializer(_serialise)]


class Space(Settings):
    """The sorted values of each parameter. Those left out take Perftest's defaults."""

    datalen_bytes: Axis = (100,)
    pub_count: Axis = (1,)
    sub_count: Axis = (1,)
    reliability: Axis = (1,)
    multicast: Axis = (0,)
    durability: Axis = (0,)

    @property
    def axes(self) -> list[Sequence[int]]:
        """In the order of `PARAMETERS`."""
        return [getattr(self, parameter) for parameter in PARAMETERS]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes))

    def holds(self, configuration: Configuration) -> bool:
        return all(value in axis for value, axis in zip(configuration, self.axes, strict=True))

    def at(self, index: int) -> Configuration:
        """The configuration at `index`, from 0 to `size` - 1, of the full grid."""
        values = []
        for axis in self.axes:
            index, position = divmod(index, len(axis))
            values.append(axis[position])
        return Configuration(*values)

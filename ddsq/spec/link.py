"""The network conditions that a campaign asks for, as typed values."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from ddsq.spec.settings import MisplacedError, Settings, plain
from ddsq.spec.units import BITS_PER_SECOND, SECONDS, quantity


def _typed(units: Mapping[str, float], unit: str) -> tuple[Any, Any]:
    """Held as a number of `unit`, and written back with it. Only zero may come without one."""
    return (
        BeforeValidator(lambda value: 0 if value in (0, "0") else quantity(value, units, None) / units[unit]),
        PlainSerializer(lambda number: f"{number:.9g}{unit}"),
    )


Megabits = Annotated[float, Field(ge=0, le=1e6), *_typed(BITS_PER_SECOND, "mbit")]
Milliseconds = Annotated[float, Field(ge=0, le=60_000), *_typed(SECONDS, "ms")]
Percent = Annotated[float, Field(ge=0, le=100), *_typed({"%": 1}, "%")]


class Shaping(Settings):
    """Applies to what each endpoint sends. Zero means none."""

    rate: Megabits = 0
    delay: Milliseconds = 0
    jitter: Milliseconds = 0
    correlation: Percent = 0
    distribution: Annotated[
        Literal["uniform", "normal", "pareto", "paretonormal"], BeforeValidator(plain)
    ] = "uniform"
    loss: Percent = 0
    duplication: Percent = 0
    corruption: Percent = 0

    @model_validator(mode="after")
    def _depends(self) -> Self:
        if self.jitter and not self.delay:
            raise MisplacedError(["jitter"], "jitter needs a delay to vary")
        if not self.jitter and (self.correlation or self.distribution != "uniform"):
            raise MisplacedError([], "correlation and distribution describe a jitter, and none is set")
        return self

    @property
    def label(self) -> str:
        """The dataset's `shaping` column: `none`, or such as `rate=100mbit loss=1%`."""
        settings = self.model_dump(exclude_defaults=True)
        return " ".join(f"{key}={value}" for key, value in settings.items()) or "none"

"""The network link between publishers and subscribers: its parameters, and the `[shaping]` table."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from ddsq.errors import InputError
from ddsq.spec.declarations import Configuration
from ddsq.spec.parameters import Parameter, Role, Value
from ddsq.spec.settings import MisplacedError, Settings, plain, validate
from ddsq.spec.units import BITS_PER_SECOND, PERCENT, SECONDS, quantity

_AMOUNT = Parameter(name="amount", role=Role.CONDITION, scale="log", default=0, min=0)
#: By the key of `[shaping]` that fixes each. Every workload has them.
LINK_PARAMETERS = {
    "rate": _AMOUNT.but(
        name="link_rate_mbps", label="link rate", unit="Mbit/s", min=0.001, max=1e6, zero_means="unlimited"
    ),
    "delay": _AMOUNT.but(name="link_delay_ms", label="link delay", unit="ms", max=60_000),
    "jitter": _AMOUNT.but(name="link_jitter_ms", label="link jitter", unit="ms", max=2000),
    "correlation": _AMOUNT.but(
        name="link_correlation_percent", label="jitter correlation", unit="%", scale="linear", max=100
    ),
    "distribution": Parameter(
        name="link_distribution",
        label="jitter distribution",
        type="category",
        role=Role.CONDITION,
        default="uniform",
        choices={word: word for word in ("uniform", "normal", "pareto", "paretonormal")},
    ),
    "loss": _AMOUNT.but(name="link_loss_percent", label="link loss", unit="%", max=100),
    "duplication": _AMOUNT.but(name="link_duplication_percent", label="link duplication", unit="%", max=100),
    "corruption": _AMOUNT.but(name="link_corruption_percent", label="link corruption", unit="%", max=100),
}


def _typed(units: Mapping[str, float], unit: str) -> tuple[Any, Any]:
    """Held as a number of `unit`, and written back with it. Only zero may come without one."""
    return (
        BeforeValidator(lambda value: 0 if value in (0, "0") else quantity(value, units, None) / units[unit]),
        PlainSerializer(lambda number: f"{number:.9g}{unit}"),
    )


Megabits = Annotated[float, Field(ge=0, le=1e6), *_typed(BITS_PER_SECOND, "mbit")]
Milliseconds = Annotated[float, Field(ge=0, le=60_000), *_typed(SECONDS, "ms")]
Percent = Annotated[float, Field(ge=0, le=100), *_typed(PERCENT, "%")]


class Shaping(Settings):
    """One link. It applies to what each endpoint sends. Zero means none."""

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

    @classmethod
    def of(cls, configuration: Configuration) -> Self:
        """The link of a test."""
        given: dict[str, Any] = {key: configuration.get(each.name) for key, each in LINK_PARAMETERS.items()}
        return cls.model_construct(**{key: value for key, value in given.items() if value})

    @classmethod
    def parse(cls, label: str) -> Self:
        """The inverse of `label`. Raises InputError."""
        words = [] if label.strip().lower() == "none" else label.replace(",", " ").split()
        table: dict[str, str] = {}
        for word in words:
            key, equals, value = word.partition("=")
            if equals:
                table[key] = value
            elif table:
                table[next(reversed(table))] += word  # the unit of `rate=100 mbit`
            else:
                raise InputError(
                    f"shaping is none, or settings such as 'rate=100mbit loss=1%', not {label!r}"
                )
        return validate(table, cls, "shaping")

    @property
    def configuration(self) -> dict[str, Value]:
        """The link parameters that are not at their defaults."""
        return {
            parameter.name: parameter.parse(getattr(self, key))
            for key, parameter in LINK_PARAMETERS.items()
            if getattr(self, key) != parameter.default
        }

    @property
    def label(self) -> str:
        """The dataset's `shaping` column: `none`, or such as `rate=100mbit loss=1%`."""
        settings = self.model_dump(exclude_defaults=True)
        return " ".join(f"{key}={value}" for key, value in settings.items()) or "none"

"""The `[sampling]` table of a campaign file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ddsq.spec.settings import MisplacedError, Settings, plain
from ddsq.spec.units import SECONDS, quantity, whole

Whole = Annotated[int, BeforeValidator(lambda value: whole(value))]
Hours = Annotated[float, BeforeValidator(lambda value: quantity(value, SECONDS, 3600) / 3600)]
Method = Annotated[Literal["grid", "random", "spread", "adaptive", "list", "tune"], BeforeValidator(plain)]
_KEYS_OF_METHOD = {
    "grid": set(),
    "random": {"count"},
    "spread": {"count"},
    "adaptive": {"count", "hours", "goal", "batch"},
    "list": {"tests"},
    "tune": {"count", "hours"},
}


class Sampling(Settings):
    """How tests are chosen from the space."""

    method: Method = "grid"
    seed: Whole = 1
    count: Annotated[Whole, Field(ge=1)] | None = None  # configurations; for adaptive and tune, the budget
    hours: Annotated[Hours, Field(gt=0)] | None = None  # adaptive and tune: the budget in testbed time
    goal: Annotated[float, Field(gt=0)] | None = None  # adaptive: the latency log error to stop at
    batch: Annotated[Whole, Field(ge=1, le=1000)] | None = None  # adaptive: tests planned at a time
    tests: list[Any] | None = None  # list: test names, or tables of settings

    @model_validator(mode="after")
    def _keys_suit_method(self) -> Self:
        allowed = _KEYS_OF_METHOD[self.method]
        given = {key for key, value in self if value is not None} - {"method", "seed"}
        for key in sorted(given - allowed):
            suited = " or ".join(f'"{method}"' for method, keys in _KEYS_OF_METHOD.items() if key in keys)
            raise MisplacedError([key], f'method "{self.method}" has no {key}; set method = {suited}')
        needed = allowed - {"goal", "batch"}
        if needed and self.method != "tune" and not any(getattr(self, key) for key in needed):
            raise MisplacedError(["method"], f'method "{self.method}" needs {" or ".join(sorted(needed))}')
        return self

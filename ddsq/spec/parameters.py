"""A parameter: something about a test that can be varied."""

import functools
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from ddsq.errors import InputError
from ddsq.spec.names import COLUMN_PATTERN, plain_word
from ddsq.spec.settings import Settings, plain
from ddsq.spec.units import format_exactly, parse_number

#: None is the vendor's default, or stands for a parameter that the test's workload lacks. In a frame it is null.
Value: TypeAlias = int | float | str | None

VENDOR_DEFAULT = "default"
YES_NO = {"true": 1, "yes": 1, "on": 1, "y": 1, "false": 0, "no": 0, "off": 0, "n": 0}


class Role(StrEnum):
    LOAD = "load"  #: belongs to the application
    SETTING = "setting"  #: ours to choose
    CONDITION = "condition"  #: the network, which nobody chooses


class Parameter(Settings):
    """Plain data, which testbed files, datasets and models hold as it is.

    In a file, `type = "boolean"` is short for a category of off (0) and on (1), and `choices` may be a list.
    """

    name: Annotated[str, Field(pattern=COLUMN_PATTERN)]
    type: Annotated[Literal["integer", "number", "category"], BeforeValidator(plain)] = "number"
    role: Annotated[Role, BeforeValidator(plain)] = Role.SETTING
    label: str = ""  #: for people, such as "message size"
    description: str = ""
    unit: str = ""
    scale: Annotated[Literal["linear", "log"], BeforeValidator(plain)] = "linear"
    default: Value = None
    min: int | float | None = None
    max: int | float | None = None
    reserved: tuple[int, int] | None = None  #: values between `min` and `max` that cannot be measured
    #: Such as "unlimited", where 0 stands for more than any number. It is then allowed whatever `min` is.
    zero_means: str = ""
    #: A category's values, by the name that each is shown under. With none, it takes any text.
    choices: dict[str, int | str] = Field(default_factory=dict)
    spellings: dict[str, int | str] = Field(default_factory=dict)  #: other words for a category's values
    aliases: tuple[str, ...] = ()  #: other names for its column
    search: tuple[Value, ...] = ()  #: what `tune` tries besides the default, for a setting
    per_topic: bool = False  #: each topic of a test has its own
    #: Where workloads differ: those that have it, each with its default. Empty if all have it alike.
    workloads: dict[str, Value] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        table = {plain(key): value for key, value in table.items()}
        if plain(table.get("type")) == "boolean":
            table.update(type="category", choices={"off": 0, "on": 1}, spellings=YES_NO)
        if isinstance(table.get("choices"), list | tuple):
            table["choices"] = {str(choice): choice for choice in table["choices"]}
        if table.get("choices"):
            table.setdefault("type", "category")
        for key in ("min", "max"):
            if isinstance(table.get(key), str):
                table[key] = parse_number(table[key], str(table.get("unit", "")))
        return table

    @model_validator(mode="after")
    def _parse_own_values(self) -> Self:
        """A default or a value to search may be typed like any other, as in `default = "4KB"`."""
        if len({type(choice) for choice in self.choices.values()}) > 1:
            raise InputError("the choices must be all words or all whole numbers")
        for key, value in (
            ("default", self.parse(self.default)),
            ("search", tuple(map(self.parse, self.search))),
        ):
            object.__setattr__(self, key, value)
        return self

    def __hash__(self) -> int:
        return hash(self.name)

    def but(self, **changes: Any) -> "Parameter":
        """A copy with other fields, such as a workload's own limits."""
        return Parameter(**{**self.model_dump(exclude_defaults=True), **changes})

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def is_text(self) -> bool:
        """Whether its values are words, as against numbers."""
        return self.type == "category" and all(isinstance(choice, str) for choice in self.choices.values())

    @property
    def may_be_unset(self) -> bool:
        return self.default is None or bool(self.workloads)

    def default_for(self, workload: Value) -> Value:
        if self.workloads and workload is not None:
            return self.workloads.get(str(workload))
        return self.default

    def parse(self, typed: object) -> Value:
        """The value that a file, a table or a flag means. Raises InputError. Limits are for `refusal`."""
        if typed is None:
            return self.default
        word = plain_word(typed)
        if word in self._words:
            exact = self.choices.get(str(typed).strip())  # two choices may differ only in letter case
            return self._words[word] if exact is None else exact
        if self.type == "category":
            if self.choices:
                known = dict.fromkeys([*self.choices, *map(str, self.choices.values())])
                raise InputError(f"{typed!r} is not one of {', '.join(known)}")
            return str(typed).strip()
        number = parse_number(typed, self.unit)
        if self.type == "number":
            return number
        if abs(number - round(number)) > 1e-6:
            raise InputError(f"{typed!r} is not a whole number")
        return round(number)

    @functools.cached_property
    def _words(self) -> dict[str, Value]:
        words: dict[str, Value] = {VENDOR_DEFAULT: self.default}
        if self.zero_means:
            words[plain_word(self.zero_means)] = 0
        for choice in self.choices.values():
            words[plain_word(choice)] = choice
            if isinstance(choice, int):
                words[f"{choice}.0"] = choice
        named = {**self.spellings, **self.choices}
        return words | {plain_word(name): choice for name, choice in named.items()}

    def refusal(self, value: Value) -> str | None:
        """Why a test cannot have this value, if it cannot."""
        if value is None:
            return None if self.may_be_unset else f"{self.name} needs a value"
        if self.choices and value not in self.choices.values():
            return f"{self.name} is one of {', '.join(self.choices)}, not {value}"
        if isinstance(value, str) or (value == 0 and self.zero_means):
            return None
        if self.min is not None and value < self.min:
            return f"{self.name} is at least {self.format(self.min)}, not {self.format(value)}"
        if self.max is not None and value > self.max:
            return f"{self.name} is at most {self.format(self.max)}, not {self.format(value)}"
        if self.reserved and self.reserved[0] <= value <= self.reserved[1]:
            return f"{self.name} cannot be {value}: {self.reserved[0]} to {self.reserved[1]} are reserved"
        return None

    def checked(self, typed: object) -> Value:
        """`parse`, and raise InputError for a value beyond the limits."""
        value = self.parse(typed)
        if refusal := self.refusal(value):
            raise InputError(refusal)
        return value

    def format(self, value: Any) -> str:
        """For people: `300 KB`, `reliable`, `default`. Takes a frame's nulls too."""
        if is_unset(value):
            return VENDOR_DEFAULT
        if self.type == "category":
            return next((name for name, choice in self.choices.items() if choice == value), str(value))
        if value == 0 and self.zero_means:
            return self.zero_means
        return format_exactly(value, self.unit)


def is_unset(value: Any) -> bool:
    """True for None, and for the nulls of numpy and pandas."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def merged_parameter(by_workload: Mapping[str, Parameter], everywhere: bool) -> Parameter:
    """One declaration that admits the values of each workload's. `everywhere` if no workload lacks it."""
    versions = list(by_workload.values())
    defaults: dict[str, Value] = {}
    for workload, version in by_workload.items():
        defaults |= version.workloads or {workload: version.default}
    if everywhere and len(set(defaults.values())) == 1:
        defaults = {}
    merged = widest(versions)
    return merged if merged.workloads == defaults else merged.but(workloads=defaults)


def widest(versions: list[Parameter]) -> Parameter:
    """The first, widened to admit the values of all. Raises InputError if they are not the same thing."""
    first = versions[0]
    if all(version == first for version in versions):
        return first
    for other in versions:
        if other.is_text != first.is_text or (other.unit and first.unit and other.unit != first.unit):
            raise InputError(f"the parameter {first.name} is declared with two different types or units")
    lows = [version.min for version in versions if version.min is not None]
    highs = [version.max for version in versions if version.max is not None]
    types = {version.type for version in versions}
    closed = all(version.choices for version in versions)
    return first.but(
        type=first.type if len(types) == 1 else "number" if "number" in types else "integer",
        min=min(lows) if len(lows) == len(versions) else None,
        max=max(highs) if len(highs) == len(versions) else None,
        reserved=first.reserved if all(version.reserved == first.reserved for version in versions) else None,
        choices={name: choice for each in versions for name, choice in each.choices.items()}
        if closed
        else {},
        search=tuple(dict.fromkeys(value for version in versions for value in version.search)),
    )

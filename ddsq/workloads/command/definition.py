"""A `[[workloads]]` table of a testbed file."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from ddsq.errors import InputError
from ddsq.spec import standard
from ddsq.spec.declarations import hint
from ddsq.spec.endpoint import Seconds
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.spec.settings import MisplacedError, Name, Settings, plain

Declared = TypeVar("Declared", Parameter, Metric)

STANDARD_PARAMETERS = {each.name: each for each in (*standard.PAPER_PARAMETERS, standard.RATE_HZ)}
STANDARD_METRICS = {
    each.name: each
    for each in (
        *standard.PAPER_METRICS,
        standard.DELIVERED_PERCENTAGE,
        standard.PUB_CPU_PERCENT,
        standard.SUB_CPU_PERCENT,
        standard.MEMORY_MB,
        standard.DISCOVERY_MS,
    )
}
#: What every participant is told, as DDSQ_SIDE and so on.
SURROUNDINGS = (
    "side",
    "number",
    "duration_sec",
    "domain",
    "address",
    "interface",
    "peers",
    "publishers",
    "subscribers",
)
#: Names that ddsq uses itself, in the environment or as columns.
_RESERVED = {
    *SURROUNDINGS,
    *(each.name for each in LINK_PARAMETERS.values()),
    *("workload", "workload_version", "base_profile", "latency_count", "result_id", "test", "testbed"),
    *("shaping", "source", "repeat", "started_at", "notes", "failed", "untrusted"),
}


def _from_standard(known: Mapping[str, Declared]) -> BeforeValidator:
    """A standard one may be given by its name alone, or by a table that has its name and what is to differ."""

    def expand(given: Any) -> Any:
        if isinstance(given, str):
            if plain(given) not in known:
                raise InputError(
                    f"{given!r} is not a standard name{hint(given, list(known))} "
                    f'(declare one of your own as a table: {{ name = "{given}", ... }})'
                )
            given = {"name": plain(given)}
        if not isinstance(given, Mapping):
            return given
        table = {plain(key): value for key, value in given.items()}
        usual = known.get(str(table.get("name")))
        return {**(usual.model_dump(exclude_defaults=True) if usual else {}), **table}

    return BeforeValidator(expand)


class WorkloadDefinition(Settings):
    """The commands are shell text. They stay on the testbed worker's machine."""

    name: Name
    publisher: str = ""
    subscriber: str = ""
    version: str = ""  #: a command that prints the program's version, and fails if the program is missing
    files: list[str] = Field(default_factory=list)  #: text files, relative to the testbed file, to copy along
    vendor: Annotated[str, BeforeValidator(plain)] = ""
    parameters: list[Annotated[Parameter, _from_standard(STANDARD_PARAMETERS)]] = Field(default_factory=list)
    metrics: Annotated[list[Annotated[Metric, _from_standard(STANDARD_METRICS)]], Field(min_length=1)]
    endless: bool = False  #: the programs run until they are sent SIGTERM
    grace_sec: Seconds = 15  #: otherwise, how long they may take beyond the test's duration

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if not (self.publisher.strip() or self.subscriber.strip()):
            raise InputError("give a `publisher` command, a `subscriber` command or both")
        tables: dict[str, Sequence[Parameter | Metric]] = {
            "parameters": self.parameters,
            "metrics": self.metrics,
        }
        for key, declared in tables.items():
            for position, each in enumerate(declared):
                if each.name in _RESERVED or "." in each.name:
                    raise MisplacedError(
                        [key, position], f"the name {each.name} is ddsq's own; choose another"
                    )
        for position, parameter in enumerate(self.parameters):
            if parameter.default is not None and (refusal := parameter.refusal(parameter.default)):
                raise MisplacedError(["parameters", position], f"its default is out of bounds: {refusal}")
        return self

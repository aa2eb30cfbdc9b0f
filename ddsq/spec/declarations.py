"""The parameters and metrics of a workload, a campaign, a dataset or a model."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Self, TypeAlias

from pydantic import model_validator

from ddsq.errors import InputError, UnknownParameterError
from ddsq.spec.metrics import Metric, Statistic
from ddsq.spec.names import plain_word
from ddsq.spec.parameters import Parameter, Role, Value, merged_parameter, widest
from ddsq.spec.settings import Settings
from ddsq.spec.standard import WORKLOAD

#: A value for each parameter, by its name. One that is left out has its default; see `Declarations.complete`.
Configuration: TypeAlias = Mapping[str, Value]


class Declarations(Settings):
    """Plain data: whatever holds results stores these beside them, so reading needs no workload."""

    parameters: tuple[Parameter, ...] = ()
    metrics: tuple[Metric, ...] = ()
    vendor: str = ""  #: of a user's own program: the built-in workload whose settings and profile it takes

    @model_validator(mode="after")
    def _columns_are_distinct(self) -> Self:
        seen: set[str] = set()
        for column in (*self.names, *(column for metric in self.metrics for column in metric.columns)):
            if column in seen:
                raise InputError(f"{column} is declared twice")
            seen.add(column)
        return self

    @cached_property
    def names(self) -> list[str]:
        """Of the parameters."""
        return [parameter.name for parameter in self.parameters]

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        """Every result column, in order."""
        return {
            metric.column(name): Statistic(metric, name)
            for metric in self.metrics
            for name in metric.statistics
        }

    @cached_property
    def _parameters(self) -> dict[str, Parameter]:
        by_alias = {alias: parameter for parameter in self.parameters for alias in parameter.aliases}
        return by_alias | {parameter.name: parameter for parameter in self.parameters}

    @cached_property
    def _metrics(self) -> dict[str, Metric]:
        by_alias = {alias: metric for metric in self.metrics for alias in metric.aliases}
        return by_alias | {metric.name: metric for metric in self.metrics}

    def find_parameter(self, name: str) -> Parameter | None:
        """By its name or an alias, in any letter case."""
        return self._parameters.get(name) or self._parameters.get(plain_word(name))

    def find_metric(self, name: str) -> Metric | None:
        return self._metrics.get(name) or self._metrics.get(plain_word(name))

    def parameter(self, name: str) -> Parameter:
        """Raises UnknownParameterError, an InputError."""
        if found := self.find_parameter(name):
            return found
        raise UnknownParameterError(name, f"{name!r} is not a parameter{hint(name, self.names)}")

    def metric(self, name: str) -> Metric:
        """Raises InputError."""
        if found := self.find_metric(name):
            return found
        raise InputError(f"{name!r} is not a metric{hint(name, [metric.name for metric in self.metrics])}")

    def with_role(self, *roles: Role) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.role in roles]

    def defaults(self, workload: Value = None) -> dict[str, Value]:
        """For a test of `workload`. Parameters that it lacks are None."""
        if workload is None and (chooser := self.find_parameter(WORKLOAD.name)):
            workload = chooser.default
        return {parameter.name: parameter.default_for(workload) for parameter in self.parameters}

    def complete(self, configuration: Configuration) -> dict[str, Value]:
        """With a value for every parameter."""
        return self.defaults(configuration.get(WORKLOAD.name)) | dict(configuration)

    def changes(self, configuration: Configuration) -> dict[str, Value]:
        """The values that are not the defaults."""
        defaults = self.defaults(configuration.get(WORKLOAD.name))
        return {name: value for name, value in configuration.items() if value != defaults.get(name)}

    def describe(self, configuration: Configuration) -> str:
        """Such as `datalen_bytes=300 KB, rate_hz=10 Hz`."""
        return ", ".join(
            f"{name}={self.parameter(name).format(value)}" for name, value in configuration.items()
        )

    def with_topics(self, topics: Sequence[str]) -> "Declarations":
        """Each topic gets its own of what is `per_topic`, named as in `lidar.rate_hz`."""
        if not topics:
            return self
        parameters = [
            _of_topic(topic, parameter)
            for topic in topics
            for parameter in self.parameters
            if parameter.per_topic
        ]
        metrics = [
            _metric_of_topic(topic, metric) for topic in topics for metric in self.metrics if metric.per_topic
        ]
        return Declarations(
            parameters=(*parameters, *(each for each in self.parameters if not each.per_topic)),
            metrics=(*metrics, *(each for each in self.metrics if not each.per_topic)),
        )


def _of_topic(topic: str, parameter: Parameter) -> Parameter:
    return parameter.but(
        name=f"{topic}.{parameter.name}",
        label=f"{topic} {parameter.title}",
        aliases=[f"{topic}.{alias}" for alias in parameter.aliases],
        per_topic=False,
    )


def _metric_of_topic(topic: str, metric: Metric) -> Metric:
    return metric.but(
        name=f"{topic}.{metric.name}",
        label=f"{topic} {metric.title}",
        aliases=[f"{topic}.{alias}" for alias in metric.aliases],
        samples=metric.samples and f"{topic}.{metric.samples}",
        delivery=metric.delivery and f"{topic}.{metric.delivery}",
        per_topic=False,
    )


def topics_of(names: Iterable[str]) -> list[str]:
    """The topics that these parameters or columns belong to; none for a test of one unnamed topic."""
    return list(dict.fromkeys(name.partition(".")[0] for name in names if "." in name))


def by_topic(configuration: Configuration) -> dict[str, dict[str, Value]]:
    """For each topic, its own values under their plain names, and the shared ones. An unnamed topic is ""."""
    shared = {name: value for name, value in configuration.items() if "." not in name}
    split = {topic: dict(shared) for topic in topics_of(configuration)}
    for name, value in configuration.items():
        topic, dot, plain_name = name.partition(".")
        if dot:
            split[topic][plain_name] = value
    return split or {"": shared}


def in_topic(topic: str, name: str) -> str:
    """The name of a topic's own parameter, metric or column."""
    return f"{topic}.{name}" if topic else name


def across_workloads(by_workload: Mapping[str, Declarations]) -> Declarations:
    """All that any of them declares, and last the parameter `workload`, which has a default if there is one only."""
    versions: dict[str, dict[str, Parameter]] = {}
    for workload, declarations in by_workload.items():
        for parameter in declarations.parameters:
            if parameter.name != WORKLOAD.name:
                versions.setdefault(parameter.name, {})[workload] = parameter
    parameters = [merged_parameter(each, len(each) == len(by_workload)) for each in versions.values()]
    only = next(iter(by_workload)) if len(by_workload) == 1 else None
    parameters.append(WORKLOAD.but(choices=list(by_workload), default=only))
    return Declarations(parameters=tuple(parameters), metrics=_all_metrics(by_workload.values()))


def united(several: Sequence[Declarations]) -> Declarations:
    """All that any of them declares, as for one workload over time. The first to declare a name leads."""
    versions: dict[str, list[Parameter]] = {}
    for declarations in several:
        for parameter in declarations.parameters:
            versions.setdefault(parameter.name, []).append(parameter)
    return Declarations(parameters=tuple(map(widest, versions.values())), metrics=_all_metrics(several))


def _all_metrics(several: Iterable[Declarations]) -> tuple[Metric, ...]:
    metrics: dict[str, Metric] = {}
    for declarations in several:
        for metric in declarations.metrics:
            first = metrics.setdefault(metric.name, metric)
            if first.distribution != metric.distribution or (
                first.unit and metric.unit not in ("", first.unit)
            ):
                raise InputError(f"the metric {metric.name} is declared with two different forms or units")
    return tuple(metrics.values())


def hint(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    if close := get_close_matches(plain_word(name), known, 1):
        return f"; did you mean {close[0]}?"
    return f"; use one of {', '.join(known)}" if known else ""

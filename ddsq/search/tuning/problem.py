"""What a campaign asks of a tune: the cases that must all hold, and the settings to choose from."""

import hashlib
import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ddsq.advice.search_space import thinned
from ddsq.campaign.campaign import Campaign
from ddsq.campaign.spread import spread
from ddsq.errors import InputError
from ddsq.search.objective import SearchObjective
from ddsq.search.tuning.cases import cases_of
from ddsq.spec.declarations import Configuration, by_topic, in_topic
from ddsq.spec.parameters import Parameter, Role, Value
from ddsq.spec.requirements import (
    LEAST_DELIVERED_PERCENTAGE,
    Requirement,
    delivery_requirements,
    parse_requirements,
)
from ddsq.spec.space import Axis, Space, between, in_order
from ddsq.spec.standard import BASE_PROFILE, DELIVERED_PERCENTAGE, DURABILITY, RATE_HZ, RELIABILITY, WORKLOAD
from ddsq.workloads.registry import built_in_workloads

MOST_CANDIDATES = 1500  #: of each workload; a larger space is sampled evenly
VALUES_OF_A_RANGE = 12
#: Loads of which a list is a choice that the file offers.
_OFFERED_AS_CHOICE = (RELIABILITY.name, DURABILITY.name)


class Candidate(NamedTuple):
    """Settings to try: a workload, and how they differ from its baseline."""

    workload: str
    changes: frozenset[tuple[str, Value]] = frozenset()

    @property
    def names(self) -> list[str]:
        return sorted(name for name, _ in self.changes)

    def without(self, *names: str) -> "Candidate":
        return Candidate(self.workload, frozenset(each for each in self.changes if each[0] not in names))

    def includes(self, other: "Candidate") -> bool:
        return self.workload == other.workload and self.changes >= other.changes


class TuningProblem:
    """Raises InputError if the campaign cannot be tuned."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.declarations = campaign, campaign.declarations
        self.objective = SearchObjective.parse(campaign.minimise, campaign.maximise, self.declarations)
        #: The parameter that is maximised or minimised, if one is. It is then chosen like a setting.
        self.objective_parameter = self.objective.parameter if self.objective else None
        #: Each load on each link, the likely hardest first.
        self.cases = cases_of(campaign, self._is_chosen)
        #: For each workload, the values that each setting may take.
        self.axes = {workload: self._axes(workload) for workload in campaign.workloads}
        self._baselines = {workload: self._baseline(workload) for workload in campaign.workloads}
        self.requirements = self._requirements()
        #: The greatest shortfall that leaves the margin.
        self.with_margin = math.log(1 - campaign.tuning.margin / 100)
        if self.objective_parameter and len(campaign.space.axis(self.objective_parameter.name)) < 2:
            raise InputError(
                f"give {self.objective_parameter.name} a list or a range of values to choose from"
            )
        if self.budget <= len(self.cases):
            raise InputError(
                f"this takes {len(self.cases) + 1} tests at least: the defaults, and one to confirm each load "
                f"and condition. The budget is {self.budget}"
            )

    @cached_property
    def budget(self) -> int:
        """The most tests."""
        sampling = self.campaign.sampling
        if sampling.count or sampling.hours:
            return sampling.count or 1000
        return 25 + 10 * (len(self.axes) - 1) + 6 * (len(self.cases) - 1)

    @cached_property
    def digest(self) -> str:
        """Changes with anything that would make an earlier confirmation worthless."""
        asked = self.campaign.model_dump_json(exclude={"name", "sampling", "priority", "retries", "declared"})
        return hashlib.sha256(asked.encode()).hexdigest()[:16]

    def _is_chosen(self, parameter: Parameter) -> bool:
        return (
            parameter.role is Role.SETTING
            or parameter.name.rpartition(".")[2] in _OFFERED_AS_CHOICE
            or parameter == self.objective_parameter
        )

    def _axes(self, workload: str) -> dict[str, Axis]:
        axes: dict[str, Axis] = {}
        for parameter in self.campaign.declarations_by_workload[workload].parameters:
            name = parameter.name
            if name in (WORKLOAD.name, BASE_PROFILE.name):
                continue
            if name in self.campaign.typed_axes and self._is_chosen(self.declarations.parameter(name)):
                axis = self.campaign.space.axes[name]
                if isinstance(self.campaign.typed_axes[name][1], dict):
                    axis = thinned(parameter, axis, VALUES_OF_A_RANGE)
                axes[name] = [value for value in axis if value is None or not parameter.refusal(value)]
            elif parameter.role is Role.SETTING and (others := self._worth_trying(workload, parameter)):
                axes[name] = in_order([parameter.default, *others])
        return axes

    def _worth_trying(self, workload: str, parameter: Parameter) -> Axis:
        """What the workload declares. A user's own setting that says nothing of it takes all that it allows."""
        declared = self.campaign.declared.get(workload)
        vendor = built_in_workloads().get(declared.vendor if declared else workload)
        if parameter.search or (vendor and vendor.declarations.find_parameter(parameter.name.split(".")[-1])):
            return parameter.search
        if parameter.choices or parameter.min is None or parameter.max is None:
            return list(parameter.choices.values())
        return thinned(parameter, between(parameter, parameter.min, parameter.max, coarse=True), 6)

    def _baseline(self, workload: str) -> dict[str, Value]:
        """The vendor's defaults, but for what the file fixes."""
        own, baseline = self.campaign.declarations_by_workload[workload], {}
        for name, axis in self.axes[workload].items():
            parameter = own.parameter(name)
            if self.objective and self.objective_parameter and name == self.objective_parameter.name:
                baseline[name] = axis[0] if self.objective.maximise else axis[-1]
            else:
                baseline[name] = axis[0] if len(axis) == 1 else parameter.default
        return baseline

    def _requirements(self) -> list[Requirement]:
        """The file's, and that messages arrive where nothing else would notice that they do not."""
        given = self.campaign.requirements
        statistics = [each.statistic for each in given] + list(
            self.objective.statistics if self.objective else ()
        )
        implied = delivery_requirements(statistics, given, self.declarations)
        if not any(each.statistic.metric.kind != "other" for each in given):
            loads = by_topic(self.configuration(Candidate(self.campaign.workloads[0]), 0))
            paced = [
                in_topic(topic, DELIVERED_PERCENTAGE.name)
                for topic in loads
                if loads[topic].get(RATE_HZ.name)
            ]
            texts = [
                f"{name}>={LEAST_DELIVERED_PERCENTAGE}"
                for name in paced
                if name in self.declarations.statistics
            ]
            implied += parse_requirements(texts, self.declarations)[0]
        return list({(each.column, each.sign, each.threshold): each for each in [*given, *implied]}.values())

    def candidate(self, workload: str, values: Configuration) -> Candidate:
        """A setting that `values` leave out stays as in the baseline."""
        baseline = self._baselines[workload]
        changes = (
            (name, values[name]) for name in baseline if values.get(name, baseline[name]) != baseline[name]
        )
        return Candidate(workload, frozenset(changes))

    def settings(self, candidate: Candidate) -> dict[str, Value]:
        return {
            WORKLOAD.name: candidate.workload,
            **self._baselines[candidate.workload],
            **dict(candidate.changes),
        }

    def configuration(self, candidate: Candidate, case: int) -> dict[str, Value]:
        """With every parameter of its workload."""
        own = self.campaign.declarations_by_workload[candidate.workload]
        return own.complete(self.campaign.fitted(self.cases[case] | self.settings(candidate)))

    def allows(self, candidate: Candidate) -> bool:
        """Whether it may be the answer. A list in the file can rule out the baseline."""
        settings = self.settings(candidate)
        return all(settings[name] in axis for name, axis in self.axes[candidate.workload].items())

    def candidates(self, near: Iterable[Candidate] = ()) -> Iterator[Candidate]:
        """Those one change away from each of `near`, and then an even sample of all. Some may come twice."""
        for centre in near:
            for name, axis in self.axes[centre.workload].items():
                moved = (self.settings(centre) | {name: value} for value in axis)
                yield from filter(self.allows, (self.candidate(centre.workload, each) for each in moved))
        for workload, axes in self.axes.items():
            space = Space.of(self.campaign.declarations_by_workload[workload], axes)
            for values in itertools.islice(spread(space, self.campaign.sampling.seed), MOST_CANDIDATES):
                yield self.candidate(workload, values)

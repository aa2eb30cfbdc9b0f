"""A campaign's results as the page holds them. Each file of the store is read once, however often it is shown."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ddsq.campaign.campaign import Campaign
from ddsq.models.saturation import loss_statistics, under_saturation
from ddsq.queue.status import Status
from ddsq.search.tuning.record import TuningRecord, load_tuning
from ddsq.spec.declarations import Declarations, across_workloads
from ddsq.spec.frames import varying
from ddsq.spec.metrics import SINGLE, Metric, Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import Requirement, delivery_requirements, parse_columns
from ddsq.spec.verdicts import Verdict, verdicts
from ddsq.store import conversion, parts, schema
from ddsq.store.columns import EXCLUDED, FAILED
from ddsq.store.exclusions import excluded_members, exclusion_ids, failure_key
from ddsq.store.history import describe_run, with_columns
from ddsq.store.part_rows import read_rows
from ddsq.store.records import failed_ids, load_failure
from ddsq.store.store import Store

HEADLINES = 4


@dataclass(frozen=True, eq=False)
class CampaignResults:
    """Never changed: a new result makes a new one."""

    campaign: Campaign
    declarations: Declarations
    rows: pd.DataFrame  #: oldest first, failures too, with the columns `failed` and `excluded`
    tuning: TuningRecord | None

    @cached_property
    def statistics(self) -> list[Statistic]:
        """Those that were asked for or that some test has, the most telling first."""
        present = [
            each
            for column, each in self.declarations.statistics.items()
            if column in self.rows and self.rows[column].notna().any()
        ]
        latencies = [each for each in present if each.metric.kind == "latency" and each.name == "99"]
        rates = [each for each in present if each.metric.kind == "bit_rate" and not each.metric.summed]
        losses = loss_statistics(self.declarations, self.rows)
        present.sort(key=lambda each: (not each.metric.modelled, each.name not in ("50", SINGLE)))
        ordered = (*_asked_for(self.campaign), *latencies, *losses, *rates, *present)
        return [
            self.declarations.statistics[column] for column in dict.fromkeys(each.column for each in ordered)
        ]

    @cached_property
    def headlines(self) -> list[Statistic]:
        """The columns of the list of tests."""
        return self.statistics[: max(HEADLINES, len(_asked_for(self.campaign)))]

    @cached_property
    def varied(self) -> list[Parameter]:
        """What tells the tests apart, or is going to. The longest axis of the campaign comes first."""
        lengths = {name: len(axis) for name, axis in self.campaign.space.axes.items() if len(axis) > 1}
        names = [
            *sorted(lengths, key=lambda name: -lengths[name]),
            *varying(self.rows, self.declarations.names),
        ]
        return [self.declarations.parameter(name) for name in dict.fromkeys(names)]

    @cached_property
    def saturated(self) -> np.ndarray:
        return under_saturation(self.declarations, self.rows)

    @cached_property
    def outcomes(self) -> pd.Series:
        """A word for each row. Without requirements, a test that worked is "done"."""
        requirements = _requirements(self.campaign)
        outcomes = pd.Series("done", self.rows.index)
        if requirements:
            words = np.array([verdict.name.lower() for verdict in Verdict])
            outcomes = pd.Series(words[verdicts(requirements, self.rows)], self.rows.index)
        judged = {each.metric.name for each in _asked_for(self.campaign) or self.headlines}
        doubts = [text for text in self.rows["untrusted"].unique() if judged.intersection(text.split())]
        outcomes = outcomes.mask(self.rows["untrusted"].isin(doubts), "untrusted")
        return outcomes.mask(self.rows[FAILED], "failed").mask(self.rows[EXCLUDED].notna(), "excluded")


def _requirements(campaign: Campaign) -> list[Requirement]:
    stated = campaign.requirements
    return stated + delivery_requirements([each.statistic for each in stated], stated, campaign.declarations)


def _asked_for(campaign: Campaign) -> list[Statistic]:
    objective = campaign.minimise or campaign.maximise
    columns = parse_columns(objective, campaign.declarations) if objective else []
    columns += [requirement.statistic for requirement in _requirements(campaign)]
    return list({each.column: each for each in columns if isinstance(each, Statistic)}.values())


def _shown_statistics(metric: Metric) -> tuple[str, ...]:
    if not metric.distribution:
        return (SINGLE,)
    if metric.kind == "latency":
        return ("mean", "50", "99", "max")
    if metric.kind in ("loss", "delivery"):
        return () if metric.summed else ("mean",)
    return ("max",) if metric.cumulative else ("mean",)


def _left_out(declarations: schema.ByWorkload, wanted: Collection[str]) -> set[str]:
    """Most of a row is statistics that the page never shows."""
    columns = {"environment"}
    for each in declarations.values():
        for column, statistic in each.statistics.items():
            if statistic.name not in _shown_statistics(statistic.metric) and column not in wanted:
                columns.add(column)
    return columns


class ResultsReader:
    """Follows one campaign. Use it from one thread at a time."""

    def __init__(self) -> None:
        self._results: CampaignResults | None = None
        self._sources: object = None
        self._wanted: set[str] = set()
        self._parts: dict[parts.Part, schema.Rows] = {}
        #: By id and, while it is recent, by time: a test that is retried may fail again under its id.
        self._failures: dict[tuple[str, str], dict[str, Any]] = {}

    def read(self, store: Store, campaign: Campaign, status: Status) -> CampaignResults | None:
        """The same object as before unless something has changed. None until a test has ended."""
        name, failed_at = campaign.name, {each.test: each.at for each in status.recent_failures}
        failures = [(test, failed_at.get(test, "")) for test in failed_ids(store, name)]
        tuning = load_tuning(store, name) if campaign.sampling.method == "tune" else None
        sources = (campaign, parts.list_parts(store, name), failures, exclusion_ids(store, name), tuning)
        if sources != self._sources:
            self._read_parts(store, campaign)
            self._read_failures(store, name, failures)
            self._results = self._assembled(store, campaign, tuning)
            self._sources = sources
        return self._results

    def _read_parts(self, store: Store, campaign: Campaign) -> None:
        wanted = {each.column for each in _asked_for(campaign)}
        known = self._parts if wanted <= self._wanted else {}

        def read(part: parts.Part) -> schema.Rows:
            if part in known:
                return known[part]
            table, declarations = read_rows(store, part)
            unwanted = _left_out(declarations, wanted).intersection(table.column_names)
            return schema.Rows(table.drop_columns(list(unwanted)), declarations)

        self._parts, self._wanted = parts.read_parts(store, campaign.name, read), wanted

    def _read_failures(self, store: Store, name: str, keys: list[tuple[str, str]]) -> None:
        found = {key: self._failures[key] for key in keys if key in self._failures}
        for key in keys:
            if key not in found and (run := load_failure(store, name, key[0])):
                found[key] = describe_run(run) | {"notes": run.failure, "environment": "{}"}
        self._failures = found

    def _assembled(
        self, store: Store, campaign: Campaign, tuning: TuningRecord | None
    ) -> CampaignResults | None:
        found = list(self._parts.values())
        by_workload = schema.united_by_workload(
            [campaign.declarations_by_workload, *(each.declarations for each in found)]
        )
        failures = {row["result_id"]: row for row in self._failures.values()}
        if failures and found:
            measured = {result_id for each in found for result_id in each.table["result_id"].to_pylist()}
            failures = {test: row for test, row in failures.items() if test not in measured}
        # The campaign may have been edited since, and no longer have the workload of a failure.
        failures = {test: row for test, row in failures.items() if row["workload"] in by_workload}
        if failures:
            found.append(conversion.to_rows(pd.DataFrame(list(failures.values())), by_workload, 0, 0))
        if not found:
            return None
        left_out = _left_out(by_workload, self._wanted)
        names = [column for column in conversion.column_names(by_workload) if column not in left_out]
        rows = conversion.to_frame(schema.Rows(schema.merged(found).table, by_workload), names)
        if failures:
            rows = rows.sort_values("measured_at", kind="stable", na_position="first", ignore_index=True)
        reasons = {member: each.reason for member, each in excluded_members(store, campaign.name).items()}
        for test, row in failures.items():
            if reason := reasons.get(failure_key(test, row["measured_at"])):
                reasons[test] = reason
        ids = rows["result_id"]
        rows = with_columns(rows, {FAILED: ids.isin(list(failures)), EXCLUDED: ids.map(reasons)})
        return CampaignResults(campaign, across_workloads(by_workload), rows, tuning)

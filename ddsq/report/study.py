"""The tests that a report is about, and what is worth showing of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ddsq.campaign.campaign import Campaign
from ddsq.models.saturation import loss_statistics, under_saturation
from ddsq.report.drawing import plain
from ddsq.report.labels import captions, metric_labels
from ddsq.search.tuning.record import TuningRecord, load_tuning
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import varying
from ddsq.spec.metrics import Metric, Statistic
from ddsq.spec.parameters import Parameter, is_unset
from ddsq.spec.requirements import Requirement, delivery_requirements, parse_columns
from ddsq.store.columns import FAILED, UNRECORDED
from ddsq.store.records import load_campaign
from ddsq.store.selection import commonest_conditions, matching, select, where_flags
from ddsq.store.store import Store

MOST_OTHER_CONDITIONS = 8


@dataclass(frozen=True)
class Study:
    name: str
    declarations: Declarations
    rows: pd.DataFrame  #: as `select` gives them: with the tests that failed, and without the excluded ones
    where: dict[str, str] = field(default_factory=dict)
    pool: bool = False
    left_out: list[tuple[int, str]] = field(
        default_factory=list
    )  #: how many tests, and the flags that show them
    campaign: Campaign | None = None
    tuning: TuningRecord | None = None

    @cached_property
    def worked(self) -> pd.DataFrame:
        return self.rows[~self.rows[FAILED]]

    @cached_property
    def varied(self) -> list[Parameter]:
        return [self.declarations.parameter(name) for name in varying(self.rows, self.declarations.names)]

    @cached_property
    def configuration(self) -> pd.Series:
        """For each row, a number that its repeats share."""
        return self.rows.groupby(self.declarations.names, dropna=False, sort=False).ngroup()

    @cached_property
    def saturated(self) -> np.ndarray:
        return under_saturation(self.declarations, self.rows)

    @cached_property
    def losses(self) -> list[Statistic]:
        return loss_statistics(self.declarations, self.rows)

    @cached_property
    def sample_counts(self) -> list[Statistic]:
        """The columns that say how many values lie behind the statistics shown."""
        names = dict.fromkeys(each.metric.samples or "" for each in self.statistics)
        return [self.declarations.statistics[name] for name in names if self.has(name)]

    @cached_property
    def objective(self) -> list[Statistic]:
        """What the campaign minimises or maximises."""
        if not self.campaign or not (goal := self.campaign.minimise or self.campaign.maximise):
            return []
        return [
            each for each in parse_columns(goal, self.campaign.declarations) if isinstance(each, Statistic)
        ]

    @cached_property
    def requirements(self) -> list[Requirement]:
        """The campaign's, and the delivery without which a bound on a mean proves nothing."""
        asked = self.campaign.requirements if self.campaign else []
        implied = delivery_requirements([each.statistic for each in asked], asked, self.declarations)
        return [*asked, *(each for each in implied if self.has(each.column))]

    @cached_property
    def statistics(self) -> list[Statistic]:
        """Those that were measured and tell something of their own, the most important first."""
        metrics = [each for each in self.declarations.metrics if each.modelled]
        usual = [Statistic(each, name) for each in metrics for name in _usual_statistics(each)]
        telling = [each for each in usual if not _repeats_another(each.metric)]
        throughputs = [each for each in telling if each.metric.kind == "bit_rate"]
        wanted = [
            *(each.statistic for each in self.requirements),
            *self.objective,
            *(each for each in usual if each.metric.kind == "latency"),
            *(throughputs if self.saturated.any() else []),  # a paced test's is only its load
            *(each for each in telling if each not in throughputs and each not in self.losses),
            *throughputs,
        ]
        wanted = [each for each in wanted if self.has(each.column)] or usual
        lead = [each for each in wanted if each.metric.name == wanted[0].metric.name]
        columns = dict.fromkeys(each.column for each in (*lead, *self.losses, *wanted))
        return [self.declarations.statistics[column] for column in columns if self.has(column)]

    @cached_property
    def leading(self) -> list[Statistic]:
        """The first of `statistics` for each metric."""
        first: dict[str, Statistic] = {}
        for statistic in self.statistics:
            first.setdefault(statistic.metric.name, statistic)
        return list(first.values())

    @cached_property
    def captions(self) -> pd.Series:
        """For each row, its configuration and what its values must not be read without."""
        remarks = [np.where(self.saturated, "under saturation", "")]
        for statistic in (*self.losses, *self.sample_counts):
            values = self.rows[statistic.column]
            texts = f"{statistic.title}: " + metric_labels(statistic.metric, values)
            remarks.append(np.where(values.notna(), texts, ""))
        return captions(self.varied, self.rows, *remarks)

    def has(self, column: str) -> bool:
        return column in self.declarations.statistics and bool(self.rows[column].notna().any())

    def describe(self, row: pd.Series) -> str:
        """What sets a row's configuration apart from the others."""
        return self.declarations.describe({each.name: row[each.name] for each in self.varied})


def named_values(statistic: Statistic, values: object, prefix: str = "") -> list[str]:
    """For a chart's labels, such as `p99 latency: 74.5 ms`."""
    return [plain(f"{prefix}{statistic.title}: {text}") for text in metric_labels(statistic.metric, values)]


def _usual_statistics(metric: Metric) -> tuple[str, ...]:
    if not metric.distribution:
        return metric.statistics
    if metric.kind == "latency":
        return "99", "50", "mean"
    return ("mean", "1") if metric.worse == "lower" else ("mean", "99")


def _repeats_another(metric: Metric) -> bool:
    """Totals, rates and counts of messages follow from the throughput and the loss."""
    follows = metric.cumulative or metric.kind in ("message_rate", "message_count", "loss", "delivery")
    return metric.distribution and (metric.summed or follows)


def open_study(store: Store, name: str, where: Mapping[str, str] | None = None, pool: bool = False) -> Study:
    """Of results measured under different conditions it takes the commonest, unless `pool`."""
    chosen, left_out = dict(where or {}), []
    declarations, rows = select(store, name, chosen, pool=True)
    if not pool:
        for column, value in commonest_conditions(rows, declarations).items():
            kept = matching(rows, declarations, name, {column: value})
            others = rows.loc[~rows["result_id"].isin(kept["result_id"]), column].map(_as_typed)
            for other, count in others.value_counts().head(MOST_OTHER_CONDITIONS).items():
                left_out.append((count, where_flags(chosen | {column: other})))
            rows, chosen = kept, chosen | {column: value}
        declarations, rows = select(store, name, chosen)
    record = load_campaign(store, name)
    campaign = record[0] if record else None
    tuning = load_tuning(store, name) if campaign and campaign.sampling.method == "tune" else None
    return Study(name, declarations, rows, chosen, pool, left_out, campaign, tuning)


def _as_typed(value: object) -> str:
    if is_unset(value):
        return UNRECORDED
    return f"{value:.0f}" if isinstance(value, float) else str(value)

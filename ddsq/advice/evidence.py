"""What is known of each candidate: its measurements where there are any, else a prediction."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ddsq.advice.runs import Runs, lacks_evidence
from ddsq.advice.ties import breaks_ties
from ddsq.models.model import Forecast, Model
from ddsq.models.working import Classifier, fit_classifier
from ddsq.spec.metrics import Statistic
from ddsq.spec.requirements import Requirement
from ddsq.store.selection import Selection

BASES = ("predicted", "partly measured", "measured")
#: A bound that more of the runs than this land on exactly, such as no loss at all, is learnt as a yes or no.
#: A model of the amount, with an interval around it, cannot tell zero from nearly zero.
TIED_SHARE = 0.05


class Evidence:
    """The `statistics` of distinct `candidates`, from the selected results and a model of each metric.

    A metric with no model is NaN for the candidates that were not measured.
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        statistics: Sequence[Statistic],
        selection: Selection,
        models: Mapping[str, Model],
    ) -> None:
        self.candidates = candidates.reset_index(drop=True)
        self.statistics = list(statistics)
        self.selection, self.models = selection, models
        self.runs = Runs(self.candidates, selection.rows)
        self._measured = {each.column: self.runs.count([each]) > 0 for each in statistics}
        metrics = [name for name in models if any(each.metric.name == name for each in statistics)]
        with threadpool_limits(1), ThreadPoolExecutor() as threads:  # one for each metric
            self._forecasts = dict(zip(metrics, threads.map(self._forecast, metrics), strict=True))
        self._predicted_chances: dict[Requirement, np.ndarray] = {}

    def _forecast(self, metric: str) -> Forecast:
        model = self.models[metric]
        wanted = [each.name for each in self.statistics if each.metric.name == metric]
        return model.forecast(self.candidates, [name for name in wanted if name in model.statistics])

    def _forecast_of(self, statistic: Statistic) -> Forecast | None:
        forecast = self._forecasts.get(statistic.metric.name)
        return forecast if forecast and statistic.name in forecast.values else None

    def chance(self, requirements: Sequence[Requirement], least: float = 0) -> np.ndarray:
        """That a run works and meets them all. For what was measured, it is the share of the runs that did.

        A chance below `least` may be given too high, though still below it, which saves time.
        """
        chance, runs = self.chance_if_it_works(requirements), self.runs.count(self.statistics)
        share = self.runs.held(self.statistics, requirements) / np.maximum(runs, 1)
        promising = np.flatnonzero((runs == 0) & (chance >= least))
        if self._evidence_classifier and len(promising):
            chance[promising] *= self._evidence_classifier.chance(self.candidates.take(promising))
        return chance * np.where(runs > 0, share * ~self.too_few_samples, 1)

    def chance_if_it_works(self, requirements: Sequence[Requirement]) -> np.ndarray:
        """By the models. The statistics of one metric are taken to move together, and metrics to be independent."""
        chance = np.ones(len(self.candidates))
        for metric in {each.statistic.metric.name for each in requirements}:
            under_ceiling, over_floor = np.ones((2, len(chance)))
            for each in requirements:
                if each.statistic.metric.name == metric:
                    side = under_ceiling if each.is_ceiling else over_floor
                    np.minimum(side, self._predicted_chance(each), out=side)
            chance *= np.maximum(under_ceiling + over_floor - 1, 0)
        return chance

    @cached_property
    def too_few_samples(self) -> np.ndarray:
        """The candidates whose runs, all together, are too short to prove anything."""
        return np.any([self.runs.samples(each) < each.fewest_samples for each in self.statistics], axis=0)

    @cached_property
    def _evidence_classifier(self) -> Classifier | None:
        """Whether a run gives every value, on enough samples. One that did not counts against its neighbours."""
        declarations, rows = self.selection
        lacking = lacks_evidence(self.statistics, rows, declarations.names)
        return fit_classifier(declarations, rows, ~lacking) if lacking.any() else None

    def _predicted_chance(self, requirement: Requirement) -> np.ndarray:
        """1 where a measurement speaks instead."""
        if requirement not in self._predicted_chances:
            chance = np.zeros(len(self.candidates))
            if forecast := self._forecast_of(requirement.statistic):
                chance = self._chance_by_model(requirement, forecast)
            self._predicted_chances[requirement] = np.where(self._measured[requirement.column], 1, chance)
        return self._predicted_chances[requirement]

    def _chance_by_model(self, requirement: Requirement, forecast: Forecast) -> np.ndarray:
        declarations, rows = self.selection
        rows = rows.dropna(subset=requirement.column)
        name, threshold = requirement.statistic.name, requirement.threshold
        if (rows[requirement.column] == threshold).sum() > max(1, TIED_SHARE * len(rows)):
            met = requirement.met_by(rows[requirement.column].to_numpy())
            return fit_classifier(declarations, rows, met).chance(self.candidates)
        if requirement.sign in ("<", ">="):
            threshold = np.nextafter(threshold, -np.inf)
        if requirement.is_ceiling:
            return forecast.chance_below(name, threshold)
        return forecast.chance_above(name, threshold)

    @cached_property
    def table(self) -> pd.DataFrame:
        """`basis`, `runs`, `samples`, each statistic with its `_low` and `_high`, and `extrapolated`.

        A measured statistic holds the median, the least and the greatest of the runs.
        """
        count = len(self.candidates)
        extrapolated = np.zeros(count, bool)
        untied = breaks_ties(self.candidates, self.selection.rows)
        outside = {name: forecast.extrapolated | untied for name, forecast in self._forecasts.items()}
        values: dict[str, np.ndarray] = {}
        for statistic in self.statistics:
            column, ends = statistic.column, np.full((3, count), np.nan)
            if forecast := self._forecast_of(statistic):
                ends[:] = forecast.values[statistic.name], *forecast.interval(statistic.name)
                extrapolated |= outside[statistic.metric.name] & ~self._measured[column]
            ends[:, self._measured[column]] = np.nan
            facts = self.runs.summary(statistic)
            ends[:, facts.index] = facts.to_numpy().T
            values.update(zip((column, f"{column}_low", f"{column}_high"), ends, strict=True))
        measured = np.sum(list(self._measured.values()), axis=0)
        codes = (measured > 0).astype(int) + (measured == len(self.statistics))
        return pd.DataFrame(
            {
                "basis": pd.Categorical.from_codes(codes, pd.Index(BASES), ordered=True),
                "runs": self.runs.count(self.statistics),
                "samples": np.fmin.reduce([self.runs.samples(each) for each in self.statistics]),
                **values,
                "extrapolated": extrapolated,
            },
            copy=False,
        )

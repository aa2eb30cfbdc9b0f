"""What is known of each candidate: its measurements where there are any, else a prediction."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ddsq.advice.ties import chance_of_meeting, is_tied
from ddsq.models.model import Forecast, Model
from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.requirements import Requirement, split_column


class Evidence:
    """The result `columns` of distinct `candidates`, from the dataset's `rows` and a model of each metric.

    A metric with no model is NaN for the candidates that were not measured.
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        columns: Sequence[str],
        rows: pd.DataFrame,
        models: Mapping[str, Model],
    ) -> None:
        self.candidates = candidates.reset_index(drop=True)
        self.columns = list(columns)
        self._rows = runs = rows[[*PARAMETERS, *columns]].dropna(subset=self.columns, how="all")
        near = self.candidates[self.candidates["datalen_bytes"].isin(runs["datalen_bytes"])]
        self._runs = runs.merge(near.reset_index(names="candidate"), on=list(PARAMETERS)).set_index(
            "candidate"
        )
        self._measured = {column: self._runs.index[self._runs[column].notna()].unique() for column in columns}
        with threadpool_limits(1), ThreadPoolExecutor() as threads:  # one for each metric
            self._forecasts = dict(zip(models, threads.map(self._forecast, models.values()), strict=True))
        self._predicted_chances: dict[Requirement, np.ndarray] = {}

    def _forecast(self, model: Model) -> Forecast:
        wanted = [
            statistic for metric, statistic in map(split_column, self.columns) if metric == model.metric
        ]
        return model.forecast(self.candidates, wanted)

    def chance(self, requirements: Sequence[Requirement]) -> np.ndarray:
        """That a run meets them all. For what was measured, it is the share of the runs that did.

        The statistics of one metric are taken to rise and fall together, and metrics to be independent.
        """
        chance = np.ones(len(self.candidates))
        for _, alike in groupby(sorted(requirements, key=_metric), _metric):
            by_side = {True: np.ones_like(chance), False: np.ones_like(chance)}
            for each in alike:
                by_side[each.is_ceiling] = np.minimum(by_side[each.is_ceiling], self._predicted_chance(each))
            chance *= np.maximum(by_side[True] + by_side[False] - 1, 0)
        held = pd.Series(True, index=self._runs.index)
        for each in requirements:
            held &= (each.met_by(self._runs[each.column]) | self._runs[each.column].isna()).to_numpy()
        share = held.groupby(level=0).mean()
        chance[share.index] *= share.to_numpy()
        return chance

    def _predicted_chance(self, requirement: Requirement) -> np.ndarray:
        """1 where a measurement speaks instead."""
        if requirement not in self._predicted_chances:
            metric, statistic = split_column(requirement.column)
            chance = np.zeros(len(self.candidates))
            forecast = self._forecasts.get(metric)
            if forecast and is_tied(requirement, self._rows):
                chance = chance_of_meeting(requirement, self._rows, self.candidates)
            elif forecast:
                threshold = requirement.threshold
                if requirement.sign in ("<", ">="):
                    threshold = np.nextafter(threshold, -np.inf)
                below = forecast.chance_below(statistic, threshold)
                chance = below if requirement.is_ceiling else 1 - below
            chance[self._measured[requirement.column]] = 1
            self._predicted_chances[requirement] = chance
        return self._predicted_chances[requirement]

    def table(self) -> pd.DataFrame:
        """The candidates with `basis`, `runs`, each column with its `_low` and `_high`, and `extrapolated`.

        A measured column holds the median, the least and the greatest of the runs.
        """
        count = len(self.candidates)
        measured, extrapolated = np.zeros(count, int), np.zeros(count, bool)
        values: dict[str, np.ndarray] = {}
        for column in self.columns:
            metric, statistic = split_column(column)
            ends, outside = np.full((3, count), np.nan), np.zeros(count, bool)
            if forecast := self._forecasts.get(metric):
                ends[:] = forecast.values[statistic], *forecast.interval(statistic)
                outside = forecast.model.extrapolated(self.candidates)
            facts = self._runs[column].dropna().groupby(level=0).agg(["median", "min", "max"])
            ends[:, facts.index], outside[facts.index] = facts.to_numpy().T, False
            measured[facts.index] += 1
            extrapolated |= outside
            values.update(zip((column, f"{column}_low", f"{column}_high"), ends, strict=True))
        basis = pd.Categorical.from_codes(
            (measured > 0).astype(int) + (measured == len(self.columns)),
            pd.Index(["predicted", "partly measured", "measured"]),
            ordered=True,
        )
        runs = np.bincount(self._runs.index.to_numpy(int), minlength=count)
        return self.candidates.assign(basis=basis, runs=runs, **values, extrapolated=extrapolated)


def _metric(requirement: Requirement) -> str:
    return split_column(requirement.column)[0]

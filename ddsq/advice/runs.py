"""What the runs of measured configurations say. A run that failed or gave no value counts against its configuration."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ddsq.spec.metrics import Metric, Statistic
from ddsq.spec.requirements import Requirement
from ddsq.spec.verdicts import measured


def is_withheld(metric: Metric, rows: pd.DataFrame) -> np.ndarray:
    """Where a null says nothing of the test: the value is not trusted, or is of a test of another duration."""
    distrusted = [text for text in rows["untrusted"].dropna().unique() if metric.name in text.split()]
    withheld = rows["untrusted"].isin(distrusted).to_numpy()
    if metric.cumulative:
        has_value = rows.reindex(columns=metric.columns).notna().any(axis=1)
        withheld = withheld | ~rows["duration_sec"].isin(rows.loc[has_value, "duration_sec"]).to_numpy()
    return withheld & ~rows["failed"].to_numpy(bool)


def samples_behind(statistic: Statistic, rows: pd.DataFrame) -> np.ndarray:
    """NaN where the count was not recorded."""
    return measured(rows, statistic.metric.samples or "")


def lacks_evidence(statistics: Sequence[Statistic], rows: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Which rows failed, gave no value, or with their repeats rest on too few samples. `names` are the parameters."""
    lacking = rows["failed"].to_numpy(bool)
    for statistic in statistics:
        absent = np.isnan(measured(rows, statistic.column))
        samples = pd.Series(samples_behind(statistic, rows), rows.index)
        too_few = np.zeros(len(rows), bool)
        if (samples < statistic.fewest_samples).any():
            repeats = samples.fillna(np.inf).groupby([rows[name] for name in names], dropna=False)
            too_few = repeats.transform("sum").to_numpy() < statistic.fewest_samples
        lacking = lacking | ((absent | too_few) & ~is_withheld(statistic.metric, rows))
    return lacking


class Runs:
    """The `rows` that measured one of the distinct `candidates`. Every array has a value for each candidate."""

    def __init__(self, candidates: pd.DataFrame, rows: pd.DataFrame) -> None:
        names = list(candidates.columns)
        near, most_telling = candidates, sorted(names, key=lambda name: rows[name].nunique())[-2:]
        for name in most_telling:  # cheaper than merging millions
            near = near[near[name].isin(rows[name].unique())]
        pairs = (
            rows[names]
            .reset_index(drop=True)
            .reset_index(names="row ")
            .merge(near.reset_index(names="candidate "), on=names)
        )
        self._rows = rows.take(pairs["row "].to_numpy())
        self._candidate = pairs["candidate "].to_numpy(int)
        self._count = len(candidates)

    def _total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._candidate, values, self._count)

    def _telling(self, statistics: Sequence[Statistic]) -> np.ndarray:
        return np.any([~is_withheld(each.metric, self._rows) for each in statistics], axis=0)

    def count(self, statistics: Sequence[Statistic]) -> np.ndarray:
        """How many runs have a say on any of `statistics`."""
        return self._total(self._telling(statistics)).astype(int)

    def held(self, statistics: Sequence[Statistic], requirements: Sequence[Requirement]) -> np.ndarray:
        """How many of those gave a value for each of `statistics`, and met the requirements."""
        held = self._telling(statistics)
        for statistic in statistics:
            values = measured(self._rows, statistic.column)
            met = ~np.isnan(values)
            for requirement in requirements:
                if requirement.column == statistic.column:
                    met &= requirement.met_by(values)
            held &= met | is_withheld(statistic.metric, self._rows)
        return self._total(held)

    def samples(self, statistic: Statistic) -> np.ndarray:
        """Over all runs that have a value; NaN if there is none, or one did not count its samples."""
        has_value = ~np.isnan(measured(self._rows, statistic.column))
        total = self._total(np.where(has_value, samples_behind(statistic, self._rows), 0))
        return np.where(self._total(has_value) > 0, total, np.nan)

    def summary(self, statistic: Statistic) -> pd.DataFrame:
        """The median, min and max, by the candidates that have a value."""
        values = pd.Series(measured(self._rows, statistic.column), self._candidate).dropna()
        return values.groupby(level=0).agg(["median", "min", "max"])

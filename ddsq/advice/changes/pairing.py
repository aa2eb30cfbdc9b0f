"""Matches the configurations of two datasets."""

import json
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ddsq.advice.changes.estimates import Paired
from ddsq.advice.changes.gates import Gate
from ddsq.advice.runs import is_withheld, samples_behind
from ddsq.spec.declarations import Declarations, united
from ddsq.spec.frames import completed, default_column, same
from ddsq.spec.metrics import Statistic
from ddsq.spec.standard import BASE_PROFILE, WORKLOAD
from ddsq.spec.verdicts import measured
from ddsq.store.selection import Selection
from ddsq.store.versions import WORKLOAD_VERSION

#: These are compared if they are not paired on.
_CIRCUMSTANCES = ("testbed", "workload", "workload_version", "base_profile", "duration_sec", "latency_count")
#: A fact that takes more values than this in one dataset, as a boot id does, says nothing of the setup.
_MOST_VALUES = 3
_BEYOND_CHANCE = 0.005
_FLEETING = {"boot_id", "temperature_millicelsius", "start_temperature_millicelsius"}


class Difference(NamedTuple):
    """In the environment."""

    what: str
    old: str
    new: str


class Pairs:
    """The configurations that both datasets have, with the rows of each side numbered by configuration."""

    def __init__(self, old: Selection, new: Selection) -> None:
        self.declarations = united([_comparable(new), _comparable(old)])
        sides = [_newest(old), _newest(new)]
        self.environment = _differences(*sides)
        frames = [completed(self.declarations, rows) for rows in sides]
        names = [name for name in self.declarations.names if name not in (BASE_PROFILE.name, WORKLOAD.name)]
        if any(rows[WORKLOAD.name].nunique() > 1 for rows in sides):
            names.append(WORKLOAD.name)
        self.parameters = [self.declarations.parameter(name) for name in names]
        both = pd.concat(frames, ignore_index=True)[names]
        numbers = both.groupby(names, dropna=False).ngroup().to_numpy() if names else np.zeros(len(both), int)
        old_numbers, new_numbers = np.split(numbers, [len(sides[0])])
        shared = np.intersect1d(old_numbers, new_numbers)
        self.old_count, self.new_count = len(np.unique(old_numbers)), len(np.unique(new_numbers))
        firsts = np.unique(numbers, return_index=True)[1]
        self.configurations = both.take(firsts[shared]).reset_index(drop=True)
        self.old, self.new = (
            rows.set_axis(np.searchsorted(shared, own))[np.isin(own, shared)]
            for rows, own in zip(sides, (old_numbers, new_numbers), strict=True)
        )

    def __len__(self) -> int:
        return len(self.configurations)

    def values(self, statistic: Statistic) -> tuple[pd.Series, pd.Series]:
        """Of the old and the new runs that have it, by configuration."""
        old, new = (
            pd.Series(measured(rows, statistic.column), rows.index).dropna() for rows in (self.old, self.new)
        )
        return old, new

    def broken(self, statistics: list[Statistic]) -> np.ndarray:
        """Where runs worked and now do not. To work, a run must give a finite value of each statistic."""
        found = _stopped_working(*(self._share(rows, self._worked(rows)) for rows in (self.old, self.new)))
        for statistic in statistics:
            shares = []
            for rows in (self.old, self.new):
                telling = rows[~is_withheld(statistic.metric, rows)]
                shares.append(self._share(telling, np.isfinite(measured(telling, statistic.column))))
            found |= _stopped_working(*shares)
        return found

    def _worked(self, rows: pd.DataFrame) -> np.ndarray:
        """A run in which a subscriber got nothing did not."""
        worked = ~rows["failed"].to_numpy(bool)
        for metric in self.declarations.metrics:
            if metric.delivery:
                worked &= measured(rows, metric.delivery) != 0
        return worked

    def _share(self, rows: pd.DataFrame, holds: pd.Series | np.ndarray) -> np.ndarray:
        shares = pd.Series(np.asarray(holds), rows.index).groupby(level=0).mean()
        return shares.reindex(range(len(self))).to_numpy(float)

    def well_sampled(self, statistic: Statistic) -> np.ndarray:
        """Where neither side is known to rest on too few samples."""
        enough = np.full(len(self), True)
        for rows in (self.old, self.new):
            samples = pd.Series(samples_behind(statistic, rows), rows.index).groupby(level=0).sum(min_count=1)
            enough &= ~(samples < statistic.fewest_samples).to_numpy()
        return enough

    def paired(self, gate: Gate) -> tuple[np.ndarray, Paired]:
        """Which configurations have a finite value on both sides, and their changes towards a regression."""
        old, new = self.values(gate.statistic)
        finite = np.concatenate([values[np.isfinite(values)] for values in (old, new)])
        sides = []
        for values in (old, new):
            values = values.clip(upper=2 * finite.max(initial=0))  # "never" among repeats that came in time
            groups = (_signed_log(values, finite) if gate.relative else values).groupby(level=0)
            sides.append(
                pd.DataFrame({"mean": groups.mean(), "var": groups.var(ddof=0), "runs": groups.size()})
            )
        usable = self.well_sampled(gate.statistic)
        for values in (old, new):
            usable &= np.isin(np.arange(len(self)), values.index[np.isfinite(values)])
        before, after = (side.loc[np.flatnonzero(usable)] for side in sides)
        return usable, Paired(
            gate.direction * (after["mean"] - before["mean"]).to_numpy(),
            (before["var"] * before["runs"] + after["var"] * after["runs"]).to_numpy(),
            before["runs"].to_numpy(),
            after["runs"].to_numpy(),
        )


def _signed_log(values: pd.Series, among: np.ndarray) -> pd.Series:
    """The log if all of `among` are above zero. Otherwise that of the size, with the sign, and linear close to zero."""
    if (among > 0).all():
        return values.transform(np.log)
    close_to_zero = (np.abs(among).mean() or 1) / 1000
    return (values / close_to_zero).transform(np.arcsinh)


def _stopped_working(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """From the share of each configuration's runs that worked.

    Where only a few of the repeats fail, it must happen to more configurations than chance explains.
    """
    stopped = ((old > 0.5) & (new == 0)) | ((old == 1) & (new < 0.5))
    worse, better = (new < old) & ~stopped, new > old
    if worse.any() and bdtrc(worse.sum() - 1, worse.sum() + better.sum(), 0.5) <= _BEYOND_CHANCE:
        stopped |= worse
    return np.asarray(stopped)


def _comparable(selection: Selection) -> Declarations:
    declarations = selection.declarations
    parameters = tuple(each for each in declarations.parameters if each.name != WORKLOAD_VERSION.name)
    return Declarations(parameters=parameters, metrics=declarations.metrics)


def _newest(selection: Selection) -> pd.DataFrame:
    declarations, rows = selection
    if version := declarations.find_parameter(WORKLOAD_VERSION.name):
        return rows[same(rows[version.name], default_column(version, rows))]
    return rows


def _differences(old: pd.DataFrame, new: pd.DataFrame) -> list[Difference]:
    before, after = _facts(old), _facts(new)
    return [
        Difference(what, *(", ".join(sorted(facts.get(what, ["not recorded"]))) for facts in (before, after)))
        for what in dict.fromkeys([*before, *after])
        if before.get(what) != after.get(what)
        and max(len(before.get(what, ())), len(after.get(what, ()))) <= _MOST_VALUES
    ]


def _facts(rows: pd.DataFrame) -> dict[str, set[str]]:
    facts: dict[str, set[str]] = defaultdict(set)
    for column in rows.columns.intersection(_CIRCUMSTANCES):
        for value in rows[column].dropna().unique():
            facts[column].add(f"{value:g}" if isinstance(value, float) else str(value))
    for text in rows["environment"].dropna().unique():
        for endpoint, found in json.loads(text).items():
            for key, value in found.items():
                if key not in _FLEETING and key not in _CIRCUMSTANCES:
                    facts[f"{endpoint} {key}"].add(str(value))
    return facts

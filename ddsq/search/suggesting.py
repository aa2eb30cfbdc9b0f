"""Suggestions towards a goal, from a dataset's rows and a frame of candidates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.encoding import configuration_groups
from ddsq.models.working import has_failed
from ddsq.search.goal import Outcomes, choose
from ddsq.search.objective import SearchObjective
from ddsq.search.points import Points
from ddsq.search.scores import shortfalls
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed, varying
from ddsq.spec.requirements import Requirement


class Goal(NamedTuple):
    """With no objective, it is to meet the requirements with the widest margin."""

    objective: SearchObjective | None
    requirements: list[Requirement]


def plan_towards(
    goal: Goal,
    declarations: Declarations,
    candidates: pd.DataFrame,
    rows: pd.DataFrame,
    count: int,
    seed: int,
) -> pd.DataFrame:
    """Up to `count` rows of `candidates`, with their index, the most promising first. None is in `rows`."""
    offered = completed(declarations, candidates)
    table = pd.concat([completed(declarations, rows), offered] if len(rows) else [offered], ignore_index=True)
    groups = configuration_groups(table[varying(table, declarations.names)])
    firsts = np.flatnonzero(~pd.Series(groups).duplicated().to_numpy())
    tested = firsts[firsts < len(rows)]

    def of_each_configuration(values: np.ndarray) -> np.ndarray:
        """The median of its repeats, of which a failure is the worst."""
        values = np.where(np.isnan(values), np.inf, values)
        ordered = pd.Series(values).groupby(groups[: len(rows)]).quantile(0.5, interpolation="higher")
        return np.asarray(ordered.loc[groups[tested]], float)

    bounds = [of_each_configuration(shortfalls(each, rows)) for each in goal.requirements]
    costs = known_costs = None
    if goal.objective and goal.objective.parameter:
        known_costs = goal.objective.costs(table.iloc[firsts])
        bounds = bounds or [of_each_configuration(np.where(has_failed(rows), 1.0, -1.0))]
    elif goal.objective:
        costs = of_each_configuration(goal.objective.costs(rows))
    outcomes = Outcomes(np.array(bounds).reshape(len(bounds), len(tested)), costs, known_costs)
    rng = np.random.default_rng([abs(seed), len(tested)])
    chosen = choose(Points.of(declarations, table.iloc[firsts]), outcomes, 0, count, rng)
    return candidates.iloc[firsts[chosen] - len(rows)]

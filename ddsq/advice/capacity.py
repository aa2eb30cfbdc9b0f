"""How far a load can go, for each choice of the other parameters."""

import numpy as np
import pandas as pd

from ddsq.advice.ranking import Judgement
from ddsq.spec.frames import varying


def capacities(judgement: Judgement) -> pd.DataFrame:
    """For each choice, its pick with the greatest value of the load, which is the question's objective.

    A value counts only if none between it and the least that qualifies falls short. `at_least` marks a pick
    with no greater value judged: the load may go further.
    """
    candidates, load = judgement.evidence.candidates, judgement.question.objectives[0].column
    others = varying(candidates, [name for name in candidates.columns if name != load])
    choice = candidates.groupby(others, dropna=False).ngroup() if others else 0
    steps = pd.DataFrame({"choice": choice, "load": -judgement.costs(0), "qualifies": judgement.qualifies})
    steps = steps[judgement.allowed & np.isfinite(steps["load"])].sort_values(["choice", "load"])
    begun = steps.groupby("choice")["qualifies"].cummax()
    broken = (begun & ~steps["qualifies"]).groupby(steps["choice"]).cummax()
    limits = steps[begun & ~broken].groupby("choice").tail(1)
    positions = judgement.best_first(limits.index.to_numpy())
    found = judgement.answer(positions)
    found["at_least"] = ~limits.loc[positions, "choice"].isin(steps.loc[broken, "choice"]).to_numpy()
    found.attrs["choices"] = steps["choice"].nunique()
    return found

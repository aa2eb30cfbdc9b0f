"""How far a load can go, for each choice of the other parameters."""

import numpy as np
import pandas as pd

from ddsq.advice.ranking import Judgement
from ddsq.errors import InputError
from ddsq.spec.frames import varying


def capacities(judgement: Judgement) -> pd.DataFrame:
    """For each choice, its pick with the greatest value of the load, which is the question's objective.

    A value counts only if none between it and the least that qualifies falls short, though a doubtful prediction
    yields to a greater value that was measured and held. `at_least` marks a pick with no greater value judged:
    the load may go further. Raises InputError if the load has no number to push.
    """
    candidates, load = judgement.evidence.candidates, judgement.question.objectives[0].column
    others = varying(candidates, [name for name in candidates.columns if name != load])
    steps = pd.DataFrame(
        {
            "choice": candidates.groupby(others, dropna=False).ngroup() if others else 0,
            "load": -judgement.costs(0),
            "qualifies": judgement.qualifies,
            "measured": judgement.evidence.table["runs"] > 0,
        }
    )
    has_number = np.isfinite(steps["load"])
    if not has_number.any():
        shown = judgement.declarations.parameter(load).format(candidates[load].iloc[0])
        raise InputError(
            f"only {load}={shown} is known, so there is no telling how far it can go; measure some values"
        )
    steps = steps[judgement.allowed & has_number].sort_values(["choice", "load"])
    held = (
        steps["load"].where(steps["measured"] & steps["qualifies"]).groupby(steps["choice"]).transform("max")
    )
    steps = steps[steps["qualifies"] | steps["measured"] | ~(steps["load"] < held)]
    begun = steps.groupby("choice")["qualifies"].cummax()
    broken = (begun & ~steps["qualifies"]).groupby(steps["choice"]).cummax()
    limits = steps[begun & ~broken].groupby("choice").tail(1)
    positions = judgement.best_first(limits.index.to_numpy())
    found = judgement.answer(positions)
    found["at_least"] = ~limits.loc[positions, "choice"].isin(steps.loc[broken, "choice"]).to_numpy()
    found.attrs["choices"] = steps["choice"].nunique()
    return found

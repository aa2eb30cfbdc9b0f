"""Recommendations beside the runs that were to confirm them."""

import numpy as np
import pandas as pd

from ddsq.advice.runs import samples_behind
from ddsq.spec.declarations import Declarations
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.verdicts import Verdict, measured, verdicts


def beside_runs(declarations: Declarations, picks: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """`picks` are rows of `ddsq.recommend`, and `runs` their new results in the same order.

    One row for each pick and statistic: `pick` (from 1), the parameters, `column`, `requirement`, and what was
    expected: its `basis`, and `predicted` with `low` and `high`. Then come `measured` (NaN if the run gave
    none), its `samples`, whether those are `too_few`, and `held`.
    """
    requirements, _ = parse_requirements(picks.attrs["requirements"], declarations)
    picks, runs = picks.reset_index(drop=True), runs.reset_index(drop=True)
    parts = []
    for column in picks.columns.intersection(list(declarations.statistics)):
        bounds = [each for each in requirements if each.column == column]
        values, verdict = measured(runs, column), verdicts(bounds, runs)
        part = picks[picks.columns.intersection(declarations.names)].assign(
            column=column,
            requirement=" and ".join(each.text for each in bounds),
            basis=picks["basis"],
            predicted=picks[column],
            low=picks[f"{column}_low"],
            high=picks[f"{column}_high"],
            measured=values,
            samples=samples_behind(declarations.statistics[column], runs),
            too_few=verdict == Verdict.UNPROVEN,
            held=~np.isnan(values) & (verdict == Verdict.MET),
        )
        parts.append(part)
    compared = pd.concat(parts).sort_index(kind="stable")
    return compared.set_axis(compared.index + 1).reset_index(names="pick")

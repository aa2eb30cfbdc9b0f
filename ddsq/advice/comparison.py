"""Recommendations beside the runs that were to confirm them."""

import pandas as pd

from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.requirements import parse_requirements
from ddsq.store.columns import RESULT_COLUMNS


def compare(picks: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """`picks` are rows of `ddsq.recommend`, and `runs` their new results in the same order.

    One row for each pick and statistic: `pick` (from 1), the parameters, `column`, `requirement`, `basis`,
    `predicted` with `low` and `high`, `measured` (NaN if the run gave none) and `held`.
    """
    requirements, _ = parse_requirements(picks.attrs["requirements"])
    picks, runs = picks.reset_index(drop=True), runs.reset_index(drop=True)
    parts = []
    for column in picks.columns.intersection(RESULT_COLUMNS):
        bounds, measured = (
            [each for each in requirements if each.column == column],
            runs[column].astype(float),
        )
        part = picks[list(PARAMETERS)].assign(
            column=column,
            requirement=" and ".join(each.text for each in bounds),
            basis=picks["basis"],
            predicted=picks[column],
            low=picks[f"{column}_low"],
            high=picks[f"{column}_high"],
            measured=measured,
            held=pd.concat([measured.notna(), *(each.met_by(measured) for each in bounds)], axis=1).all(
                axis=1
            ),
        )
        parts.append(part)
    compared = pd.concat(parts).sort_index(kind="stable")
    return compared.set_axis(compared.index + 1).reset_index(names="pick")

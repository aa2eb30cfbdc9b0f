"""Which rows of a user's table are stored already. They are known by their values, whatever their ids."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.spec.declarations import Declarations


class Matches(NamedTuple):
    """The ids of stored rows, by the positions of the table's."""

    same: dict[int, str]
    extended: dict[int, str]  #: the table has columns for them that they were stored without


def row_hashes(frame: pd.DataFrame) -> pd.Series:
    """Fractions count to single precision, so that a spreadsheet's last digits do not."""
    columns = {}
    for name in sorted(frame.columns):
        if frame[name].dtype.kind in "iufb":
            values = frame[name].to_numpy(dtype=float, na_value=np.nan)
            with np.errstate(over="ignore", invalid="ignore"):
                single = np.where(values % 1 == 0, values, values.astype(np.float32))
            columns[name] = np.nan_to_num(single, nan=-np.pi) + 0
        else:
            columns[name] = frame[name].astype("str").fillna("").to_numpy(object)
    return pd.util.hash_pandas_object(pd.DataFrame(columns or {"": np.zeros(len(frame))}), index=False)


def match_table(table: pd.DataFrame, stored: pd.DataFrame, declarations: Declarations) -> Matches:
    """`stored` is indexed by ids. Each starts with a mark of the columns that its table had, as do the table's.

    A null in a row that came from a table with other columns may be a column that it lacked, and matches anything.
    """
    types = {each.name: "str" if each.is_text else "float64" for each in declarations.parameters}
    types = {
        name: kind
        for name, kind in (types | dict.fromkeys(declarations.statistics, "float64")).items()
        if name in table
    }
    layout = table["result_id"].iloc[0].partition("~")[0]
    table, stored = table[list(types)].astype(types), stored.reindex(columns=list(types)).astype(types)
    matches = Matches(_pairs(table, stored), {})
    others = stored[~stored.index.isin(matches.same.values()) & ~stored.index.str.startswith(f"{layout}~")]
    groups = [alike for _, alike in others.groupby(row_hashes(others.isna()).to_numpy())]
    results = table.columns.intersection(list(declarations.statistics))
    for alike in sorted(groups, key=lambda alike: alike.iloc[0].isna().sum()):
        columns = alike.columns[alike.iloc[0].notna()]
        left = table.drop(index=[*matches.same, *matches.extended])
        if columns.intersection(results).empty:  # a test that did not work is not one that has every result
            left = left[left[results].isna().any(axis=1)]
        if 0 < len(columns) < len(types):
            matches.extended.update(_pairs(left[columns], alike[columns]))
    return matches


def _pairs(new: pd.DataFrame, stored: pd.DataFrame) -> dict[int, str]:
    """Each stored row is used once, so repeats stay repeats."""
    waiting: dict[int, deque[str]] = defaultdict(deque)
    for result_id, mark in zip(stored.index.tolist(), row_hashes(stored).tolist(), strict=True):
        waiting[mark].append(result_id)
    marks = zip(new.index.tolist(), row_hashes(new).tolist(), strict=True)
    return {position: waiting[mark].popleft() for position, mark in marks if waiting[mark]}

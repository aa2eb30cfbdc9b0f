"""The rows that people put into a table besides its tests."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ddsq.importing.inference import UNITS

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


def remark_rows(frame: pd.DataFrame) -> dict[int, str]:
    """The rows that are no tests, by position: the header again, units below it, a total, a line of text."""
    texts = [position for position, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    if len(frame) < 3 or not texts:
        return {}
    words, filled = frame.iloc[:, texts].astype("str"), frame.notna().sum(axis=1)
    found: dict[Any, str] = dict.fromkeys(
        np.flatnonzero(words.eq(list(words.columns)).sum(axis=1) == frame.shape[1]), "the header again"
    )
    first = frame.iloc[0].dropna().astype("str")
    if not first.str.contains(r"\d").any() and first.str.strip("()[]").str.lower().isin(UNITS).mean() >= 0.5:
        found[0] = "a row of units"
    once = words.iloc[:, 0].dropna().drop_duplicates(keep=False)
    for row, word in once.items():
        if row >= len(frame) - 3 and _TOTAL.fullmatch(word):
            found[row] = f"a row named {word!r}, which is no test"
        elif filled[row] == 1 and frame.shape[1] > 2 and " " in word:
            found[row] = "a line of text"
    return {int(row): why for row, why in found.items()}

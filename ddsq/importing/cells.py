"""From the cells of a table of results to rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.rows import DID_NOT_WORK, ImportOutcome, ImportStatus, Row
from ddsq.spec.declarations import Declarations
from ddsq.spec.units import quantity, spellings_of

#: What is wrong with the results of each row, by its position.
Gaps = dict[int, list[str]]


def read_results(
    columns: Mapping[str, pd.Series], declarations: Declarations, rows: int
) -> tuple[np.ndarray, Gaps]:
    """A column for each of `declarations.statistics`, with NaN where `columns` hold no number."""
    results, gaps = np.full((rows, len(declarations.statistics)), np.nan, order="F"), defaultdict(list)
    for position, (name, statistic) in enumerate(declarations.statistics.items()):
        if name not in columns:
            continue
        cells = columns[name]
        if cells.dtype.kind not in "iufb":
            numbers = to_numbers(cells, statistic.metric.unit)
            for row in np.flatnonzero(numbers.isna() & cells.notna()).tolist():
                gaps[row].append(f"{name} is not a number: {str(cells.iloc[row])[:30]!r}")
            cells = numbers
        results[:, position] = cells.to_numpy(dtype=float, na_value=np.nan)
    return np.ascontiguousarray(results), gaps


def add_absences(gaps: Gaps, results: np.ndarray, declarations: Declarations) -> None:
    """The metrics that a row lacks though it has others, and though other rows have them."""
    unknown, end = np.isnan(results), 0
    has_results = ~unknown.all(axis=1)
    for metric in declarations.metrics:
        start, end = end, end + len(metric.statistics)
        absent = unknown[:, start:end].all(axis=1)
        if not absent.all():
            for row in np.flatnonzero(absent & has_results).tolist():
                if not any(gap.startswith(f"{metric.name} is") for gap in gaps.setdefault(row, [])):
                    gaps[row].append(f"no {metric.name}")


def to_numbers(cells: pd.Series, unit: str) -> pd.Series:
    """In `unit`, which a cell may name or not. NaN for anything else."""
    if cells.dtype.kind in "iufb":
        return cells.astype(float)
    texts, numbers = cells.astype("str"), {"True": 1.0, "False": 0.0, "inf": np.inf}
    spellings = spellings_of(unit) if unit else {}
    for text in texts.dropna().unique():
        with suppress(InputError):
            numbers[text] = quantity(text, spellings)
    return texts.map(numbers).astype(float)


def row_places(table: str, count: int) -> list[str]:
    return [f"{table} row {number}" for number in range(1, count + 1)]


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """With None for each null."""
    names = frame.columns.tolist()
    columns = [cells.to_numpy(object, na_value=None).tolist() for _, cells in frame.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def table_rows(
    described: pd.DataFrame, columns: tuple[str, ...], results: np.ndarray, gaps: Gaps, places: Sequence[str]
) -> list[Row]:
    """The index of `described` holds the positions of its rows in `results`, `gaps` and `places`."""
    rows, empty = [], np.isnan(results).all(axis=1).tolist()
    for position, description in zip(described.index.tolist(), records(described), strict=True):
        detail = "; ".join(gaps.get(position, [])[:3])
        if empty[position]:
            status = ImportStatus.FAILED
            description["notes"] = description.get("notes") or detail or DID_NOT_WORK
        else:
            status = ImportStatus.IN_PART if detail else ImportStatus.TAKEN
        rows.append(
            Row(description, columns, results[position], ImportOutcome(places[position], status, detail))
        )
    return rows

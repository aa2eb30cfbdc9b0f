"""The ids of rows in tables like the paper's. They are stored, so the way they are made must never change."""

import hashlib
from collections import Counter

import numpy as np
import pandas as pd

from ddsq.importing.table_matching import row_hashes
from ddsq.spec.declarations import Declarations
from ddsq.spec.standard import PAPER_PARAMETERS
from ddsq.spec.tests import TestNamer
from ddsq.store.columns import CONDITIONS, TIMING

_PAPER = Declarations(parameters=PAPER_PARAMETERS)


def paper_ids(described: pd.DataFrame, paper_results: np.ndarray, others: pd.DataFrame) -> list[str]:
    """Each row's own `result_id`, or one from the paper's columns, which no further column can change.

    The `others` count only in a row that has none of the paper's results. Identical rows are repeats.
    """
    stated = described.reindex(columns=["result_id", *CONDITIONS]).astype(object)
    if stated["result_id"].notna().all():
        return stated["result_id"].tolist()
    settings = described[[*_PAPER.names, *TIMING]].to_numpy(dtype=float, na_value=np.nan)
    marks = _fingerprints(np.hstack([settings, paper_results]))
    if len(rows := np.flatnonzero(np.isnan(paper_results).all(axis=1))):
        for row, mark in zip(rows.tolist(), row_hashes(others.iloc[rows]).tolist(), strict=True):
            marks[row] = _digest((marks[row], mark))
    ids, seen = [], Counter[str]()
    labels = stated.where(stated.notna(), None).to_numpy().tolist()
    for (result_id, *conditions), mark, name in zip(labels, marks, _names(settings), strict=True):
        if any(conditions):
            mark = _digest((mark, conditions))
        seen[mark] += 1
        ids.append(result_id or f"{name}~{mark}" + (f"-{seen[mark]}" if seen[mark] > 1 else ""))
    return ids


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _fingerprints(values: np.ndarray) -> list[str]:
    """Of each row's values, to single precision, so that a spreadsheet's last digits do not count."""
    with np.errstate(over="ignore"):
        single = np.ascontiguousarray(np.nan_to_num(values.astype(np.float32), nan=-1) + 0)
    return [hashlib.sha256(row).hexdigest()[:12] for row in single]


def _names(settings: np.ndarray) -> list[str]:
    namer, names = TestNamer(_PAPER), []
    for *values, duration_sec, latency_count in np.nan_to_num(settings).astype(int).tolist():
        configuration = dict(zip(_PAPER.names, values, strict=True))
        is_timed = duration_sec and latency_count
        names.append(namer.name(configuration, duration_sec, latency_count) if is_timed else "test")
    return names

"""Every test, for the page's script to search and sort."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.report.labels import coded, metric_labels, parameter_labels
from ddsq.report.study import Study
from ddsq.spec.standard import DURATION_SEC
from ddsq.spec.verdicts import Verdict, verdicts
from ddsq.store.columns import EXCLUDED, FAILED
from ddsq.store.history import History
from ddsq.store.selection import matching

_VERDICTS = {Verdict.MISSED: "missed", Verdict.UNPROVEN: "too few samples", Verdict.MET: "met"}


def excluded_rows(study: Study, history: History) -> pd.DataFrame:
    """Those that the study would otherwise have, with the reason in `excluded`."""
    rows = history.with_reasons().dropna(subset=EXCLUDED)
    with suppress(InputError):
        return matching(rows, study.declarations, study.name, study.where)
    return rows.iloc[:0]


def table_columns(study: Study, history: History, excluded: pd.DataFrame) -> list[dict[str, Any]]:
    """Each has a `name`, a `title` and a `style`, and is `coded`."""
    outcomes = np.full(len(study.rows), "measured", object)
    if study.requirements:
        outcomes[:] = [_VERDICTS[each] for each in verdicts(study.requirements, study.rows).tolist()]
    outcomes[study.rows[FAILED].to_numpy(bool)] = "failed"
    rows = pd.concat([study.rows, excluded], ignore_index=True)
    reasons = {test: run.failure for test, run in history.failures.items()}
    untrusted = ("not trusted: " + rows["untrusted"]).where(rows["untrusted"] != "")
    remarks = zip(rows[EXCLUDED], rows["result_id"].map(reasons), rows["notes"], untrusted, strict=True)
    notes = [
        "; ".join(dict.fromkeys(each for each in row if isinstance(each, str) and each)) for row in remarks
    ]
    columns = [_column("outcome", "outcome", "whole", [*outcomes, *["excluded"] * len(excluded)])]
    timing = [DURATION_SEC.but(label="test length")] if rows[DURATION_SEC.name].nunique() > 1 else []
    for parameter in {each.name: each for each in (*timing, *study.varied)}.values():
        column = rows[parameter.name]
        order = None if parameter.is_text else column.fillna(-np.inf)
        if parameter.zero_means and order is not None:
            order = order.astype(float).replace(0, np.inf)
        columns.append(
            _column(parameter.name, parameter.title, "n", parameter_labels(parameter, column), order)
        )
    results = [
        _column(
            each.column, each.title, "n", metric_labels(each.metric, rows[each.column]), rows[each.column]
        )
        for each in (*study.statistics, *study.sample_counts)
    ]
    # With many parameters, the main result would otherwise be out of sight.
    columns = [columns[0], *results[:1], *columns[1:], *results[1:]]
    columns.append(_column("id", "id", "whole", rows["result_id"]))
    if any(notes):
        columns.append(_column("notes", "notes", "note", notes))
    return columns


def _column(name: str, title: str, style: str, labels: Any, order: Any = None) -> dict[str, Any]:
    return {"name": name, "title": title, "style": style, **coded(labels, order)}

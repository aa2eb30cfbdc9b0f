"""A tune's defaults beside its answer, and the way there."""

from typing import Any

import numpy as np
import pandas as pd

from ddsq.report.axes import metric_axis, number_axis
from ddsq.report.charts import distributions
from ddsq.report.drawing import AMBER, GREEN, GREY, RED, Figure, dots, figure, guide, labelled, wrapped
from ddsq.report.study import Study, named_values
from ddsq.search.tuning.record import TuningRecord, TuningTest
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Statistic
from ddsq.spec.requirements import parse_requirements

_OUTCOMES = {"met": "met", "narrow": "met narrowly", "missed": "missed", "failed": "failed"}


def tuned_statistics(declarations: Declarations, record: TuningRecord) -> list[Statistic]:
    """What the tune judges by, without the counts of samples."""
    found = (declarations.statistics[column] for column in record.columns)
    return [each for each in found if each.metric.modelled]


def result_text(test: TuningTest, statistic: Statistic) -> str:
    if test.outcome == "failed":
        return "failed"
    value = test.results.get(statistic.column)
    return "no value" if value is None else statistic.metric.format(value)


def answer_title(record: TuningRecord) -> str:
    if record.confirmed:
        return "tuned"
    return "nearest miss" if record.finished else "best so far"


def progress_chart(
    declarations: Declarations, record: TuningRecord, statistic: Statistic | None = None
) -> Figure:
    """Each test in turn, against the requirement. One with no value is drawn at the worse end."""
    statistic = statistic or tuned_statistics(declarations, record)[0]
    bounds = [
        each
        for each in parse_requirements(record.requirements, declarations)[0]
        if each.column == statistic.column
    ]
    values = np.array([test.results.get(statistic.column, np.nan) for test in record.history])
    up = metric_axis(statistic.title, statistic.metric, values, [each.threshold for each in bounds])
    across = number_axis("test", "", np.array([len(values)]), whole=True)
    heights = np.where(
        np.isnan(values), up.ends[0 if statistic.metric.worse == "lower" else 1], up.place(values)
    )
    labels = named_values(statistic, values)
    groups: dict[tuple[str, str, str], list[int]] = {}
    for position, test in enumerate(record.history):
        groups.setdefault(_style(test, np.isnan(values[position])), []).append(position)
    traces = [guide("requirement", across.ends, [each.threshold] * 2, GREEN) for each in bounds]
    for (name, colour, symbol), positions in groups.items():
        points = dots(name, np.add(positions, 1), heights[positions], colour, symbol=symbol, size=10)
        captions = [_caption(declarations, record, each) for each in positions]
        traces.append(
            labelled({**points, "cliponaxis": False}, [labels[each] for each in positions], captions)
        )
    return figure(traces, across.layout, up.layout, legend=True, height=320)


def _style(test: TuningTest, lacks_value: bool) -> tuple[str, str, str]:
    if lacks_value:
        return "no value", RED, "x"
    if not test.changes:
        return "defaults", AMBER, "square"
    return ("missed", GREY, "circle") if test.outcome == "missed" else ("met", GREEN, "circle")


def _caption(declarations: Declarations, record: TuningRecord, position: int) -> str:
    test = record.history[position]
    changes = [
        declarations.describe({name: value}) for name, value in (_case(record, test) | test.changes).items()
    ]
    settings = test.workload if test.changes else f"{test.workload} defaults"
    return wrapped([f"test {position + 1} {_OUTCOMES[test.outcome]}", _length(test), settings, *changes])


def _case(record: TuningRecord, test: TuningTest) -> dict[str, Any]:
    """What sets its load and conditions apart from the tune's others."""
    case = record.cases[test.case]
    return {name: value for name, value in case.items() if any(each[name] != value for each in record.cases)}


def _length(test: TuningTest) -> str:
    return f"{test.duration_sec} s, cut short" if test.cut_short else f"{test.duration_sec} s"


def defaults_and_tuned_chart(study: Study, record: TuningRecord) -> Figure | None:
    """The whole distribution of each, in the first case. None if the tune judges by no distribution."""
    metrics = [
        each.metric for each in tuned_statistics(study.declarations, record) if each.metric.distribution
    ]
    tests = {"defaults": (record.baseline, AMBER)}
    if record.changes:
        tests[answer_title(record)] = (next((each for each in record.tuned if not each.case), None), GREEN)
    curves: dict[str, tuple[pd.Series, str]] = {}
    for name, (test, colour) in tests.items():
        if test and len(rows := study.worked[study.worked["result_id"] == test.id]):
            curves[name] = rows.iloc[0], colour
    return distributions(metrics[0], curves) if metrics and curves else None


def tuning_section(study: Study, declarations: Declarations, record: TuningRecord) -> dict[str, Any]:
    statistics = [declarations.statistics[column] for column in record.columns]
    baselines = [test for test in record.history if not test.changes and not test.case]
    sides = {f"{test.workload} defaults": test for test in [*baselines, *filter(None, [record.baseline])]}
    for test in record.tuned:
        if test.changes or test.case:
            sides[
                ", ".join(filter(None, [answer_title(record), declarations.describe(_case(record, test))]))
            ] = test
    results = [(each.title, [result_text(test, each) for test in sides.values()]) for each in statistics]
    results.append(("test length", [_length(test) for test in sides.values()]))
    results.append(("outcome", [_OUTCOMES[test.outcome] for test in sides.values()]))
    lead, changes = tuned_statistics(declarations, record)[0], []
    for change in record.changes:
        show = declarations.parameter(change.name).format
        pair = [
            result_text(test, lead) if test else "not tried" for test in (change.without_it, change.with_it)
        ]
        changes.append([change.name, show(change.default), show(change.value), *pair])
    return {
        "title": answer_title(record),
        "sides": list(sides),
        "results": results,
        "lead": lead,
        "changes": changes,
        "warnings": [] if record.confirmed else record.warnings,
        "charts": [
            each
            for each in (defaults_and_tuned_chart(study, record), progress_chart(declarations, record))
            if each
        ],
    }

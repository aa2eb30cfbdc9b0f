"""The report: what goes into each of its sections."""

import itertools
from collections.abc import Mapping
from typing import Any

from ddsq.jobs import Progress
from ddsq.models.targets import FEWEST_CONFIGURATIONS
from ddsq.report import charts
from ddsq.report.analysis import (
    Analysis,
    Influence,
    analyse,
    influence,
    reference_configuration,
    why_unranked,
)
from ddsq.report.answer import answer, caveats
from ddsq.report.circumstances import conditions, ranges, testbed_time
from ddsq.report.drawing import MOST_DOTS
from ddsq.report.effects import Effects
from ddsq.report.explorer import explorer
from ddsq.report.health import endpoints, failure_reasons, plan_progress, untrusted_counts
from ddsq.report.labels import span
from ddsq.report.rendering import render
from ddsq.report.study import Study, open_study
from ddsq.report.table import excluded_rows, table_columns
from ddsq.report.tuning import tuning_section
from ddsq.spec.metrics import Statistic
from ddsq.store.datasets import missing_dataset
from ddsq.store.history import load_history
from ddsq.store.records import load_campaign
from ddsq.store.selection import has_tests, where_flags
from ddsq.store.store import Store

MOST_TRADEOFFS = 8
MOST_TILES = 4


def render_report(
    store: Store, name: str, where: Mapping[str, str], pool: bool, progress: Progress | None = None
) -> str:
    """Of results measured under different conditions the commonest are shown, unless `pool`."""
    if not has_tests(store, name):
        if not (record := load_campaign(store, name)):
            raise missing_dataset(store, name)
        return render(
            "report.html", name=name, answer="No test has ended yet.", plan=plan_progress(store, record[0])
        )
    study, history = open_study(store, name, where, pool), load_history(store, name)
    excluded = excluded_rows(study, history)
    facts = (
        _results(study, analyse(store, study, progress))
        if study.statistics
        else {"answer": answer(study, None)}
    )
    return render(
        "report.html",
        **facts,
        name=name,
        study=study,
        caveats=caveats(study),
        where=where_flags(study.where),
        conditions=conditions(study),
        plan=study.campaign and plan_progress(store, study.campaign),
        testbed_time=testbed_time(study),
        timeline=charts.timeline(study),
        reasons=failure_reasons(study, history),
        excluded=list(excluded["excluded"].value_counts().items()),
        untrusted=untrusted_counts(study),
        endpoints=endpoints(study.rows),
        columns=table_columns(study, history, excluded),
        most_dots=MOST_DOTS,
    )


def _results(study: Study, analysis: Analysis) -> dict[str, Any]:
    influences, unranked = _influences(study, analysis)
    lead = study.statistics[0]
    strongest = next((each for each in influences if each.statistic == lead), None)
    ranked = list(dict.fromkeys([*(strongest.moves if strongest else ()), *study.varied]))
    reference = reference_configuration(study)
    effects = Effects(study, reference, ranked)
    finest = sorted(ranked, key=lambda each: -study.rows[each.name].nunique())[:3]
    facts = {
        "answer": answer(study, strongest),
        "tiles": [
            (each.title, span(each.metric, study.rows[each.column]))
            for each in (*study.leading[:MOST_TILES], *study.sample_counts)
        ],
        "reference": study.describe(reference.iloc[0]),
        "effects": [
            (
                each.title,
                _why_unpredicted(study, analysis, each),
                effects.charts(each, analysis.model_of(each)),
            )
            for each in (study.statistics if ranked else [])
        ],
        "influences": [charts.influence_bars(each) for each in influences],
        "unranked": unranked,
        "tradeoffs": [
            (each.title, _about_front(lead, each), [charts.tradeoff(study, lead, each)])
            for each in _traded(study)
        ],
        "coverage": [charts.coverage(study, *pair) for pair in itertools.combinations(finest, 2)],
        "ranges": ranges(study),
        "checks": [
            _checks(study, analysis, each)
            for each in study.leading
            if each.metric.name in analysis.validations
        ],
    }
    if ranked and any(map(analysis.model_of, study.statistics)):
        facts["explorer"] = explorer(study, analysis, reference)
    if study.tuning and study.tuning.history and study.campaign:
        facts["tuning"] = tuning_section(study, study.campaign.declarations, study.tuning)
    return facts


def _influences(study: Study, analysis: Analysis) -> tuple[list[Influence], dict[str, list[str]]]:
    """Those that the data bears out; and the titles of the other statistics, by the reason why it does not."""
    found: list[Influence] = []
    unranked: dict[str, list[str]] = {}
    for statistic in study.leading if len(study.varied) > 1 else []:
        if not (model := analysis.model_of(statistic)):
            continue
        if why := why_unranked(study, model, statistic):
            unranked.setdefault(why, []).append(statistic.title)
        else:
            found.append(influence(study, model, statistic))
    return found, unranked


def _why_unpredicted(study: Study, analysis: Analysis, statistic: Statistic) -> str:
    if analysis.model_of(statistic):
        return ""
    values = study.rows[statistic.column].dropna()
    if study.configuration[values[values.abs() < float("inf")].index].nunique() < FEWEST_CONFIGURATIONS:
        return f"There is no prediction: a model needs results for {FEWEST_CONFIGURATIONS} configurations."
    if values.nunique() == 1:
        return "It was the same in every test."
    return f"The report predicts this one too after `ddsq train {study.name}`."


def _traded(study: Study) -> list[Statistic]:
    """What to draw against the first statistic. The loss comes last, since every point tells it anyway."""
    lead, *others = study.leading
    found = [
        each
        for each in sorted(others, key=lambda each: each in study.losses)
        if study.rows.loc[study.rows[lead.column].notna(), each.column].nunique() > 1
    ]
    return found[:MOST_TRADEOFFS] if study.varied else []


def _about_front(*statistics: Statistic) -> str:
    if unknown := [each.title for each in statistics if not each.metric.worse]:
        return (
            f"No configuration is marked: it is not known which way {' or '.join(unknown)} is better. "
            "A table says so as it is imported, as in --metric latency:ms:lower-is-better."
        )
    return "No other configuration beats a green one in both results, and none of its tests failed."


def _checks(study: Study, analysis: Analysis, statistic: Statistic) -> dict[str, Any]:
    held_out, scores = analysis.validations[statistic.metric.name]
    leads = statistic == study.leading[0]
    return {
        "scores": scores,
        "charts": [charts.accuracy(study, held_out, each["statistic"]) for each in scores],
        "examples": charts.examples(study, held_out, statistic.metric) if leads else [],
    }

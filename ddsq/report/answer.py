"""The sentences that a report opens with. They say no more than the tests bear out."""

import numpy as np
import pandas as pd

from ddsq.report.analysis import Influence
from ddsq.report.labels import listing, requirement_text, span
from ddsq.report.study import Study
from ddsq.report.tuning import result_text, tuned_statistics
from ddsq.search.tuning.record import TuningRecord
from ddsq.spec.declarations import Declarations
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.units import counted
from ddsq.spec.verdicts import Verdict, margin, measured, verdicts

#: A parameter that moves the prediction at least this share as far as the strongest is named beside it.
AS_STRONG = 0.7
MOST_NAMED = 4


def answer(study: Study, influence: Influence | None) -> str:
    """`influence` is on the first of the study's statistics, if the data can tell."""
    if not study.statistics:
        if study.worked.empty:
            return (
                f"No test has a result: {len(study.rows):,} failed."
                if len(study.rows)
                else "No test has a result."
            )
        return f"{counted(len(study.worked), 'test')} ran, but none of their values can be trusted."
    if study.tuning and study.campaign:
        return _of_tune(study.campaign.declarations, study.tuning)
    if study.requirements:
        return _of_requirements(study)
    return _of_measurements(study, influence)


def _of_tune(declarations: Declarations, record: TuningRecord) -> str:
    goal = listing(
        [requirement_text(each) for each in parse_requirements(record.requirements, declarations)[0]]
    )
    if record.confirmed and record.best:
        settings = (
            f"with {counted(len(record.changes), 'changed setting')}" if record.changes else "at its defaults"
        )
        claims = [f"meets {goal}"] if goal else []
        if record.objective:
            claims.append(f"gives the {record.objective} found")
        opening = f"Confirmed: {record.best['workload']} {settings} {listing(claims)}."
        subject = "Tuned,"
    elif record.finished:
        opening = f"Nothing was confirmed{f' to meet {goal}' if goal else ''}: {record.note}."
        subject = "At best,"
    else:
        opening = (
            f"Nothing is confirmed yet: the tune has not finished, after {counted(record.tests, 'test')}."
        )
        subject = "At best so far,"
    statistic = tuned_statistics(declarations, record)[0]
    tuned = next((test for test in record.tuned if not test.case), None)
    if not tuned or statistic.column not in tuned.results:
        return opening
    case = " in the first of its cases" if len(record.cases) > 1 else ""
    result = f"{statistic.title} is {result_text(tuned, statistic)}{case}"
    if not record.changes or not record.baseline:
        return f"{opening} Its {result}."
    before, after = record.baseline.results.get(statistic.column), tuned.results[statistic.column]
    if before is None or np.isinf(before):
        lack = "too many messages never came" if before else "the test gave no such result"
        return f"{opening} {subject} {result}; at the defaults {lack}."
    gain = ""
    if 0 < 1.5 * min(before, after) <= max(before, after) < np.inf:
        gain = f": {max(before, after) / min(before, after):,.1f} times {'lower' if after < before else 'higher'}"
    return f"{opening} {subject} {result}, against {statistic.metric.format(before)} at the defaults{gain}."


def _of_requirements(study: Study) -> str:
    rows, requirements = study.rows, study.requirements
    goal = listing([requirement_text(each) for each in requirements])
    worst = pd.Series(verdicts(requirements, rows), rows.index).groupby(study.configuration).min()
    merit = np.min([margin(each, measured(rows, each.column)) for each in requirements], axis=0)
    met, unproven = (worst.index[worst == verdict] for verdict in (Verdict.MET, Verdict.UNPROVEN))
    among = counted(len(worst), "measured configuration")
    if len(met):
        opening, subject = f"{len(met):,} of {among} met {goal} in every test.", "The most room is left by"
        if study.objective and study.campaign and study.has(study.objective[0].column):
            values = measured(rows, study.objective[0].column)
            merit = np.nan_to_num(-values if study.campaign.minimise else values, nan=-np.inf)
            subject = f"The best {study.objective[0].title} among them is that of"
    elif len(unproven):
        opening = f"Nothing is proven: {len(unproven):,} of {among} kept to {goal}, but on too few samples."
        subject = "The most promising is"
    else:
        opening, subject = f"Of {among}, none met {goal}.", "The nearest is"
    # A configuration is as good as its worst test.
    by_row = pd.Series(merit, rows.index)[study.configuration.map(worst) == worst.max()]
    weakest = by_row.groupby(study.configuration).idxmin()
    row = rows.loc[by_row[weakest].idxmax()]
    shown = dict.fromkeys([*(each.statistic for each in requirements), *study.objective, *study.losses])
    values_shown = listing(
        [
            f"{each.title} {each.metric.format(row[each.column])}"
            for each in shown
            if pd.notna(row.get(each.column))
        ]
    )
    if not values_shown:
        return opening
    if not study.varied:
        return f"{opening} Its worst test gave {values_shown}."
    return f"{opening} {subject} {study.describe(row)}, with {values_shown}."


def _of_measurements(study: Study, influence: Influence | None) -> str:
    statistic = study.statistics[0]
    values = study.rows[statistic.column].dropna()
    count = study.configuration[values.index].nunique()
    opening = (
        f"In {counted(len(values), 'test')} of {counted(count, 'configuration')}, {statistic.title} was "
    )
    opening += span(statistic.metric, values)
    if study.saturated.all():
        opening += " under saturation"
    if lacking := len(study.rows) - len(values):
        opening += f"; {counted(lacking, 'other test')} gave no usable value"
    if not influence or len(influence.moves) < 2:
        return f"{opening}."
    strongest = max(influence.moves.values())
    named = [each.title for each, move in influence.moves.items() if move >= AS_STRONG * strongest]
    if len(named) == len(influence.moves) or len(named) > MOST_NAMED:
        return f"{opening}. No one parameter stands out."
    return f"{opening}. It depends most on {listing(named)}."


def caveats(study: Study) -> list[str]:
    """What the answer must not be read without."""
    found, saturated = [], study.rows[study.saturated]
    if len(saturated) and study.statistics:
        which = (
            "These results are"
            if study.saturated.all()
            else f"In {counted(len(saturated), 'test')} the results are"
        )
        losses = [
            f"{each.title} was {span(each.metric, saturated[each.column])}"
            for each in study.losses
            if saturated[each.column].notna().any()
        ]
        found.append(
            f"{which} under saturation: publishers sent as fast as they could, so latency includes the wait "
            f"in full queues. Their {listing(losses) or 'loss is not known'}."
        )
    confirming = [test.id for test in study.tuning.tuned] if study.tuning and study.tuning.confirmed else []
    for statistic in study.leading:
        counts = pd.Series(measured(study.rows, statistic.metric.samples or ""), study.rows.index)
        thin = (counts < statistic.fewest_samples) & study.rows[statistic.column].notna()
        if thin.any():
            text = (
                f"In {thin.sum():,} of {counted(len(thin), 'test')}, {statistic.title} rests on fewer than "
                f"{statistic.fewest_samples} samples, which is too few to prove it."
            )
            if (least := counts[study.rows["result_id"].isin(confirming)].min()) > 0:
                text += f" The confirmation has {least:,.0f}."
            found.append(text)
    if set(confirming) - set(study.rows["result_id"]):
        found.append("A test that confirmed this has since been excluded, or is not among those chosen here.")
    return found

"""A tune's tests as its planner sees them: which settings, in which case, and how well they did."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from ddsq.search.scores import RESOLUTION, shortfalls
from ddsq.search.tuning.durations import PLENTY_OF_SAMPLES, lenient, rate_hz_of, screen_sec
from ddsq.search.tuning.problem import Candidate, TuningProblem
from ddsq.spec.declarations import Configuration
from ddsq.spec.frames import completed, to_configurations
from ddsq.spec.metrics import Statistic
from ddsq.spec.requirements import Requirement
from ddsq.spec.standard import WORKLOAD
from ddsq.spec.verdicts import Verdict, verdicts
from ddsq.store.columns import FAILED
from ddsq.workloads.dds.declarations import MEASURED_SEC


class Grade(IntEnum):
    MISSED = 0  #: these settings are dropped
    NARROW = 1  #: met with no room to spare; or, in a short test, missed by no more than a stall
    CLEAR = 2  #: met with the margin


@dataclass(frozen=True)
class Trial:
    """A test to run, or one that is running."""

    candidate: Candidate
    case: int
    confirming: bool = False


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    id: str
    duration_sec: int
    grade: Grade
    proven: bool  #: every requirement was met, on enough samples
    shortfall: float  #: of the requirement that it did worst on; inf with no result
    cost: float  #: of the objective; inf with no result, and 0 with no objective
    missed: list[Requirement]
    values: dict[str, float]  #: of `shown_statistics`, where it has them
    cut_short: bool
    failure: str | None
    notes: str
    workload_version: str


def shown_statistics(problem: TuningProblem) -> list[Statistic]:
    """What the requirements and the objective name, and the delivery and the sample count behind those."""
    named = [each.statistic for each in problem.requirements]
    named += problem.objective.statistics if problem.objective else ()
    behind = [name for each in named for name in (each.metric.delivery, each.metric.samples)]
    declared = problem.declarations.statistics
    named += [declared[name] for name in behind if name in declared]
    return list({each.column: each for each in named}.values())


def trial_of(problem: TuningProblem, configuration: Configuration, duration_sec: float) -> Trial | None:
    """None if it is of no case of this problem."""
    workload = str(configuration.get(WORKLOAD.name))
    if workload not in problem.axes:
        return None
    own = problem.campaign.declarations_by_workload[workload]
    given = own.complete({name: value for name, value in configuration.items() if name in own.names})
    candidate = problem.candidate(workload, given)
    for case in range(len(problem.cases)):
        if problem.configuration(candidate, case) == given:
            return Trial(candidate, case, duration_sec > screen_sec(problem.campaign.tuning, given))
    return None


def read_results(problem: TuningProblem, rows: pd.DataFrame, earlier: set[str]) -> list[TrialResult]:
    """In the order of `rows`. Those with an id in `earlier` answered another question, and confirm nothing."""
    declarations, requirements = problem.declarations, problem.requirements
    configurations = to_configurations(declarations, completed(declarations, rows))
    worst = np.full(len(rows), math.log(RESOLUTION))
    for requirement in requirements:
        worst = np.maximum(worst, np.nan_to_num(shortfalls(requirement, rows), nan=math.inf))
    costs = problem.objective.costs(rows) if problem.objective else np.zeros(len(rows))
    judged, failed = verdicts(requirements, rows), rows[FAILED].to_numpy(bool)
    columns = {statistic.column for statistic in shown_statistics(problem)}
    results = []
    for at, (configuration, row) in enumerate(zip(configurations, rows.to_dict("records"), strict=True)):
        trial = trial_of(problem, configuration, row["duration_sec"])
        cut_short = row.get(MEASURED_SEC.name, math.inf) < 0.9 * row["duration_sec"]
        if trial is None or (row["result_id"] in earlier and cut_short):
            continue
        if row["result_id"] in earlier:
            trial = Trial(trial.candidate, trial.case)
        shortfall = math.inf if failed[at] else float(worst[at])
        missed = [each for each in requirements if not each.met_by(row.get(each.column, math.nan))]
        grade = Grade.MISSED
        if not failed[at] and not math.isnan(costs[at]):
            grade = _grade(problem, trial, row, missed, shortfall)
        results.append(
            TrialResult(
                trial=trial,
                id=row["result_id"],
                duration_sec=int(row["duration_sec"]),
                grade=grade,
                proven=grade > Grade.MISSED and judged[at] == Verdict.MET and not cut_short,
                shortfall=shortfall,
                cost=math.inf if math.isnan(costs[at]) else float(costs[at]),
                missed=missed,
                values={
                    name: float(row[name]) for name in columns if not math.isnan(row.get(name, math.nan))
                },
                cut_short=bool(cut_short),
                failure=(_text(row.get("notes")) or "it gave no result") if failed[at] else None,
                notes=_text(row.get("notes")),
                workload_version=_text(row.get("workload_version")),
            )
        )
    return results


def _grade(
    problem: TuningProblem, trial: Trial, row: dict, missed: list[Requirement], shortfall: float
) -> Grade:
    if missed and trial.confirming:
        return Grade.MISSED
    configuration = problem.configuration(trial.candidate, trial.case)
    if missed:
        relaxed = [lenient(each, configuration, row["duration_sec"]) for each in missed]
        by_a_stall = all(each.met_by(row.get(each.column, math.nan)) for each in relaxed)
        return Grade.NARROW if by_a_stall else Grade.MISSED
    if shortfall > problem.with_margin:
        return Grade.NARROW
    if trial.confirming and any(
        _has_doubtful_tail(each, configuration, row) for each in problem.requirements
    ):
        return Grade.NARROW
    return Grade.CLEAR


def _has_doubtful_tail(requirement: Requirement, configuration: Configuration, row: dict) -> bool:
    """Of a few hundred samples, two or three that are far too late leave a p99 intact, and may break the next."""
    metric, name = requirement.statistic
    if not name.isdigit() or not requirement.is_ceiling:
        return False
    messages = rate_hz_of(requirement, configuration) * row["duration_sec"] or math.inf
    few = (
        min(row.get(metric.samples, math.nan), messages)
        < PLENTY_OF_SAMPLES * requirement.statistic.fewest_samples
    )
    return bool(few and row.get(metric.column("max"), math.nan) > requirement.threshold)


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else ""

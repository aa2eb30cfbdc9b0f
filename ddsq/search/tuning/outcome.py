"""Puts what a tune has found into its record."""

from typing import Any, Literal

from ddsq.search.tuning.evidence import TuningEvidence
from ddsq.search.tuning.problem import Candidate
from ddsq.search.tuning.record import SettingChange, TuningTest
from ddsq.search.tuning.trials import Grade, TrialResult, shown_statistics


def findings(evidence: TuningEvidence, best: Candidate | None, finished: bool) -> dict[str, Any]:
    """The fields of a `TuningRecord` that follow from the results."""
    problem = evidence.problem
    confirmed = bool(best and evidence.is_confirmed(best))
    found = {
        "confirmed": confirmed,
        "requirements": [each.text for each in problem.requirements],
        "objective": problem.objective.text if problem.objective else None,
        "columns": [each.column for each in shown_statistics(problem)],
        "cases": problem.cases,
        "history": [_described(each) for each in evidence.results],
        "question": problem.digest,
    }
    if best is None:
        return found | {"best": None, "changes": [], "baseline": None, "tuned": [], "blocking": []}
    tuned = [
        _described(_telling(runs)) for case in range(len(problem.cases)) if (runs := evidence.of(best, case))
    ]
    baselines = evidence.of(Candidate(best.workload), 0)
    broken = [text for test in tuned for text in test.missed] if finished and not confirmed else []
    return found | {
        "best": problem.declarations.complete(problem.configuration(best, 0)),
        "changes": [_change(evidence, best, name) for name in best.names],
        "baseline": _described(_telling(baselines)) if baselines else None,
        "tuned": tuned,
        "blocking": list(dict.fromkeys(broken)),
    }


def _telling(results: list[TrialResult]) -> TrialResult:
    """The one to show of several tests of the same: a miss, or else the worst of the longest."""
    return max(results, key=lambda each: (each.grade is Grade.MISSED, each.duration_sec, each.shortfall))


def _change(evidence: TuningEvidence, best: Candidate, name: str) -> SettingChange:
    with_it = without_it = None
    for candidate in evidence.comparisons(best, name)[:1]:
        worst = max(evidence.of(candidate.without(name)), key=lambda each: each.shortfall)
        alike = evidence.of(candidate, worst.trial.case) or evidence.of(best, worst.trial.case)
        if alike:
            with_it = _described(min(alike, key=lambda each: each.trial.confirming != worst.trial.confirming))
            without_it = _described(worst)
    return SettingChange(
        name=name,
        default=evidence.problem.settings(Candidate(best.workload))[name],
        value=dict(best.changes)[name],
        with_it=with_it,
        without_it=without_it,
    )


def _described(result: TrialResult) -> TuningTest:
    trial = result.trial
    return TuningTest(
        id=result.id,
        workload=trial.candidate.workload,
        changes=dict(sorted(trial.candidate.changes)),
        case=trial.case,
        duration_sec=result.duration_sec,
        workload_version=result.workload_version,
        confirming=trial.confirming,
        outcome=_outcome(result),
        results=result.values,
        missed=[each.text for each in result.missed],
        shortfall=result.shortfall,
        cut_short=result.cut_short,
        notes=result.failure or result.notes,
    )


def _outcome(result: TrialResult) -> Literal["met", "narrow", "missed", "failed"]:
    if result.failure:
        return "failed"
    if result.missed or result.grade is Grade.MISSED:
        return "missed"
    if result.grade is Grade.NARROW or (result.trial.confirming and not result.proven):
        return "narrow"
    return "met"

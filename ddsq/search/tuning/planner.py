"""Plans a tune's next tests from its results, within its budget, and says how it stands."""

from collections.abc import Sequence

import pandas as pd

from ddsq.campaign import feasibility
from ddsq.search.plan import Plan, PlannedTest
from ddsq.search.tuning.budget import tests_left
from ddsq.search.tuning.durations import confirm_sec, lenient, screen_sec
from ddsq.search.tuning.evidence import TuningEvidence
from ddsq.search.tuning.outcome import findings
from ddsq.search.tuning.problem import TuningProblem
from ddsq.search.tuning.record import TuningRecord
from ddsq.search.tuning.steps import Phase, Tuner
from ddsq.search.tuning.trials import Trial, read_results, trial_of
from ddsq.spec.tests import Test
from ddsq.spec.units import counted

#: One test runs while the next is queued, so the testbed does not wait for the planner.
IN_FLIGHT = 2
#: Where arithmetic rules a requirement out, each workload gets this many tests, to show how near it comes.
TESTS_WHEN_IMPOSSIBLE = 4


def plan_tune(
    problem: TuningProblem, rows: pd.DataFrame, pending: Sequence[Test], last: TuningRecord | None
) -> tuple[Plan, TuningRecord]:
    """`rows` are the dataset's results and failures in the order of measuring, and `last` the latest record."""
    ids = rows["result_id"].tolist()
    earlier = set(last.earlier if last and last.question == problem.digest else ids)
    spent = rows[~rows["result_id"].isin(earlier)]
    evidence = TuningEvidence(problem, read_results(problem, rows, earlier))
    running = [test for test in pending if test.id not in ids]
    trials = [
        trial for test in running if (trial := trial_of(problem, test.configuration, test.duration_sec))
    ]
    left = tests_left(evidence, spent) - len(running)
    warnings = impossibilities(problem)
    search_left = TESTS_WHEN_IMPOSSIBLE * len(problem.axes) - len(spent) - len(running) if warnings else left

    planned: list[PlannedTest] = []
    note = last.note if last and running else ""
    while True:
        tuner = Tuner(evidence, trials, left - len(planned), search_left - len(planned))
        step = tuner.next_step() if len(running) + len(planned) < IN_FLIGHT else None
        if step is None:
            break
        phase, trial = step
        if not planned:
            note = phase.value
        planned.append(_planned(evidence, phase, trial))
        trials = [*trials, trial]

    best = evidence.being_confirmed() or next(iter(tuner.good), None) or evidence.nearest()
    confirmed = bool(best and evidence.is_confirmed(best))
    finished = confirmed or not (planned or running)
    if finished:
        planned, note = [], "confirmed" if confirmed else _why_not(evidence, bool(warnings), len(spent), left)
    record = TuningRecord(
        finished=finished,
        tests=len(spent),
        budget=problem.budget,
        note=note,
        warnings=warnings,
        earlier=sorted(earlier),
        **findings(evidence, best, finished),
    )
    return Plan(planned, finished, note=note), record


def impossibilities(problem: TuningProblem) -> list[str]:
    """What arithmetic rules out, whatever the settings. A load that is maximised may exceed the link."""
    return [] if problem.objective_parameter else feasibility.warnings(problem.campaign)


def _planned(evidence: TuningEvidence, phase: Phase, trial: Trial) -> PlannedTest:
    problem = evidence.problem
    campaign, configuration = problem.campaign, problem.configuration(trial.candidate, trial.case)
    if trial.confirming:
        duration = confirm_sec(
            campaign.tuning, configuration, problem.requirements, _samples_per_sec(evidence, trial)
        )
        give_up_on = problem.requirements
    else:
        duration = screen_sec(campaign.tuning, configuration)
        give_up_on = [lenient(each, configuration, duration) for each in problem.requirements]
    if phase is Phase.BASELINE or impossibilities(problem):
        give_up_on = []  # these are shown side by side, and a queue that grows looks better in a shorter test
    named = problem.cases[trial.case] | problem.settings(trial.candidate)
    return PlannedTest(campaign.test_of(named, duration), tuple(each.text for each in give_up_on))


def _samples_per_sec(evidence: TuningEvidence, trial: Trial) -> dict[str, float]:
    """In the latest test of these settings, by the metric that counts."""
    results = evidence.of(trial.candidate, trial.case) or evidence.of(trial.candidate)
    counters = {each.statistic.metric.samples for each in evidence.problem.requirements}
    latest = results[-1]
    return {name: count / latest.duration_sec for name, count in latest.values.items() if name in counters}


def _why_not(evidence: TuningEvidence, impossible: bool, spent: int, left: int) -> str:
    results = evidence.results
    if results and all(each.failure for each in results):
        return f"no test gave a result: {results[-1].failure}"
    if impossible:
        return "no setting can make up for the load and the link"
    if left > len(evidence.problem.cases):
        return "every choice of settings was tried"
    return f"the budget ran out after {counted(spent, 'test')}"

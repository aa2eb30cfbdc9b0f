"""The settings that a tune tries next while it has no pick."""

from collections.abc import Sequence

import numpy as np

from ddsq.search.goal import Outcomes, choose
from ddsq.search.points import Points
from ddsq.search.tuning.evidence import TuningEvidence
from ddsq.search.tuning.problem import Candidate
from ddsq.search.tuning.rules_of_thumb import first_guesses
from ddsq.search.tuning.trials import Grade
from ddsq.spec.frames import to_frame

#: Each change makes settings less attractive by this factor: it may do harm, and it takes a test to judge.
WEIGHT_OF_A_CHANGE = 0.8


def next_candidate(evidence: TuningEvidence, running: Sequence[Candidate]) -> Candidate | None:
    """The rules of thumb first, and then by expected improvement. None once all have been tried."""
    problem, tried = evidence.problem, evidence.tried
    running = [each for each in dict.fromkeys(running) if each not in tried]
    taken = {*tried, *running}
    for guesses in zip(*(first_guesses(problem, workload) for workload in problem.axes), strict=True):
        if guess := next((each for each in guesses if each not in taken), None):
            return guess
    nearest = evidence.nearest()
    offered = dict.fromkeys(problem.candidates([nearest] if nearest else []))
    fresh = [each for each in offered if each not in taken and _can_run(evidence, each)]
    if not fresh:
        return None
    everything = [*tried, *running, *fresh]
    frame = to_frame(problem.declarations, map(problem.settings, everything))
    shortfalls = np.array([_shortfall(evidence, each) for each in tried])
    costs = known_costs = None
    if problem.objective and problem.objective_parameter:
        known_costs = problem.objective.costs(frame)
    elif problem.objective:
        costs = np.array([evidence.cost(each) for each in tried])
    weights = WEIGHT_OF_A_CHANGE ** np.array([len(each.changes) for each in everything])
    outcomes = Outcomes(shortfalls[np.newaxis], costs, known_costs)
    rng = np.random.default_rng([problem.campaign.sampling.seed, len(taken)])
    [chosen] = choose(Points.of(problem.declarations, frame), outcomes, len(running), 1, rng, weights)
    return everything[chosen]


def _can_run(evidence: TuningEvidence, candidate: Candidate) -> bool:
    return evidence.problem.campaign.measurable(evidence.problem.settings(candidate))


def _shortfall(evidence: TuningEvidence, candidate: Candidate) -> float:
    """From the bound less its margin, which is what the search aims for."""
    shortfall = evidence.shortfall(candidate) - evidence.problem.with_margin
    return max(shortfall, 1e-9) if evidence.grade(candidate) is Grade.MISSED else shortfall

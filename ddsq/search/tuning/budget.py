"""How many more tests a tune may run."""

import math

import pandas as pd

from ddsq.campaign.campaign import LOCAL
from ddsq.search.tuning.durations import confirm_sec, screen_sec
from ddsq.search.tuning.evidence import TuningEvidence
from ddsq.search.tuning.problem import Candidate

#: On the local testbed, the default budget allows each test this long to start and to drain.
AROUND_A_TEST_SEC = 2


def tests_left(evidence: TuningEvidence, spent: pd.DataFrame) -> int:
    """Under a limit on time, enough to confirm is kept back, and a confirmation that has begun is finished."""
    problem, campaign = evidence.problem, evidence.problem.campaign
    left = problem.budget - len(spent)
    if spent.empty or evidence.being_confirmed():
        return left
    defaults = Candidate(campaign.workloads[0])
    cases = [problem.configuration(defaults, case) for case in range(len(problem.cases))]
    to_confirm = sum(confirm_sec(campaign.tuning, case, problem.requirements, {}) for case in cases)
    if campaign.sampling.hours:
        limit = campaign.sampling.hours * 3600
    elif campaign.testbed == LOCAL and not campaign.sampling.count and not campaign.declared:
        longest = max(screen_sec(campaign.tuning, case) for case in cases)
        limit = problem.budget * (longest + AROUND_A_TEST_SEC) + 1.5 * max(to_confirm, 30)
    else:
        return left
    seconds = spent["run_sec"].fillna(spent["duration_sec"])
    to_spare = math.floor(
        (limit - seconds.sum() - to_confirm - AROUND_A_TEST_SEC * len(cases)) / seconds.median()
    )
    return min(left, 2 * len(cases) + to_spare) if to_spare >= 0 else 0

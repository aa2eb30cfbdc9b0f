"""The order of a tune's tests: the baseline, the search, dropping idle changes, and confirming."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from ddsq.search.tuning.evidence import MOST_SETBACKS, TuningEvidence
from ddsq.search.tuning.exploring import next_candidate
from ddsq.search.tuning.problem import Candidate
from ddsq.search.tuning.trials import Grade, Trial

#: Tests spent on looking for more margin, and for a better objective, before the best so far is taken.
PATIENCE_FOR_MARGIN, PATIENCE_FOR_OBJECTIVE = 4, 8
#: Tests kept back from the search for an objective, to find out which changes are idle.
KEPT_FOR_SIMPLIFYING = 5
#: If so many tests have given no result and none has given one, the fault is not in the settings.
FAILURES_TO_GIVE_UP = 8


class Phase(StrEnum):
    BASELINE = "measuring the defaults"
    SEARCH = "searching"
    CHECK = "trying the best so far under the other loads and conditions"
    SIMPLIFY = "finding out which changes matter"
    CONFIRM = "confirming"


Step = tuple[Phase, Trial]


class Tuner:
    """Decides on one test from the results alone, so a tune carries on wherever it was stopped.

    `left` is how many more tests the budget allows, and `search_left` how many may go to the search.
    """

    def __init__(
        self, evidence: TuningEvidence, pending: Sequence[Trial], left: int, search_left: int
    ) -> None:
        self.evidence, self.problem, self.pending = evidence, evidence.problem, pending
        self.left, self.search_left = left, search_left
        #: Tests beyond those that confirming may take.
        self.spare = left - 2 * len(self.problem.cases)

    def next_step(self) -> Step | None:
        """None if there is nothing to run before the pending tests have ended."""
        if self.left <= 0:
            return None
        if settled := self.evidence.being_confirmed():
            return self._confirm(settled)
        for workload in self.problem.axes:
            if not self._is_covered(Candidate(workload), 0):
                return Phase.BASELINE, Trial(Candidate(workload), 0)
        if any(trial.confirming for trial in self.pending):
            return None
        if self._wants_to_search() and (step := self._search()):
            return step
        return self._prove(self.good[0]) if self.good else None

    @cached_property
    def good(self) -> list[Candidate]:
        """The pick, and then the settings that do as well with more changes."""
        contenders = self.evidence.contenders(Grade.CLEAR) or self.evidence.contenders(Grade.NARROW)
        return self.evidence.equally_good(contenders)

    def _is_covered(self, candidate: Candidate, case: int | None = None) -> bool:
        is_pending = any(each.candidate == candidate and case in (None, each.case) for each in self.pending)
        return is_pending or bool(self.evidence.of(candidate, case))

    def _wants_to_search(self) -> bool:
        results = self.evidence.results
        if not self.good:
            all_failed = len(results) >= FAILURES_TO_GIVE_UP and all(each.failure for each in results)
            return self.left > len(self.problem.cases) and self.search_left > 0 and not all_failed
        is_improving = self._tests_since(self.good, confirming_too=False) < PATIENCE_FOR_OBJECTIVE
        if self.problem.objective and is_improving and self.spare > KEPT_FOR_SIMPLIFYING:
            return True
        if self.evidence.grade(self.good[0]) is Grade.CLEAR or self.spare <= len(self.good[0].changes):
            return False
        return (
            self._tests_since(self.evidence.contenders(Grade.NARROW), confirming_too=True)
            < PATIENCE_FOR_MARGIN
        )

    def _tests_since(self, candidates: Sequence[Candidate], confirming_too: bool) -> int:
        """Since the first test of any of them or, if it is later, the last confirming run."""
        trials = [each.trial for each in self.evidence.results]
        start = next(at for at, trial in enumerate(trials) if trial.candidate in candidates)
        if confirming_too:
            start = max([start, *(at for at, trial in enumerate(trials) if trial.confirming)])
        return len(trials) - start - 1 + len(self.pending)

    def _search(self) -> Step | None:
        candidate = next_candidate(self.evidence, [trial.candidate for trial in self.pending])
        return (Phase.SEARCH, Trial(candidate, self.evidence.hard_cases[0])) if candidate else None

    def _prove(self, pick: Candidate) -> Step | None:
        if self.spare > 0:
            if step := self._check(pick, self.evidence.hard_cases):
                return step
            unchecked = sum(not self._is_covered(pick, case) for case in range(len(self.problem.cases)))
            if self.spare > unchecked and (simpler := self._simpler(pick)):
                return Phase.SIMPLIFY, Trial(simpler, self.evidence.hard_cases[0])
            if any(trial.candidate != pick for trial in self.pending):
                return None  # its result may give another pick
            if step := self._check(pick, range(len(self.problem.cases))):
                return step
        return None if self.pending else self._confirm(pick)

    def _check(self, pick: Candidate, cases: Sequence[int]) -> Step | None:
        case = next((case for case in cases if not self._is_covered(pick, case)), None)
        return None if case is None else (Phase.CHECK, Trial(pick, case))

    def _simpler(self, pick: Candidate) -> Candidate | None:
        """The pick without one change that is yet to be judged; then without those that proved idle."""
        if self.evidence.setbacks >= MOST_SETBACKS:
            return None
        objective = self.problem.objective_parameter
        idle, unjudged = [], []
        for name in pick.names:
            if not self.problem.allows(pick.without(name)) or (objective and name == objective.name):
                continue
            if compared := self.evidence.comparisons(pick, name):
                if compared[0].without(name) in self.good:
                    idle.append(name)
            elif not any(self._is_covered(each.without(name)) for each in self.good if each.includes(pick)):
                unjudged.append(name)
        simpler = [pick.without(name) for name in unjudged]
        if idle:
            simpler += [pick.without(*idle), *(pick.without(name) for name in idle if not self.pending)]
        return next((each for each in simpler if not self._is_covered(each)), None)

    def _confirm(self, pick: Candidate) -> Step | None:
        running = {trial.case for trial in self.pending if trial.candidate == pick and trial.confirming}
        for case in dict.fromkeys([*self.evidence.hard_cases, *range(len(self.problem.cases))]):
            if case not in running and not self.evidence.holds_in(pick, case):
                return Phase.CONFIRM, Trial(pick, case, confirming=True)
        return None

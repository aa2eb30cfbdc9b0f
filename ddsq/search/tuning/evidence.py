"""What a tune's results so far say about each candidate."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from ddsq.search.tuning.problem import Candidate, TuningProblem
from ddsq.search.tuning.trials import Grade, TrialResult

#: Two short tests of the same settings differ by about these factors, so lesser gains are not worth a change.
EQUAL_SHORTFALL, EQUAL_COST = math.log(1.2), math.log(1.1)
EQUALLY_NEAR = math.log(1.05)  #: for misses, of which the very nearest is wanted
#: Settings within this share of every bound do as well as is asked. A long run can double what a short one shows.
AMPLY_WITHIN = math.log(0.5)
#: So many runs in a case confirm settings even with no margin, or drop them if each had too few samples.
MOST_CONFIRMING_RUNS = 2
#: After so many, changes that short tests find idle are kept.
MOST_SETBACKS = 2


class TuningEvidence:
    def __init__(self, problem: TuningProblem, results: Sequence[TrialResult]) -> None:
        self.problem, self.results = problem, results
        self._by_candidate: dict[Candidate, list[TrialResult]] = defaultdict(list)
        for result in results:
            self._by_candidate[result.trial.candidate].append(result)
        self.tried = list(self._by_candidate)

    def of(self, candidate: Candidate, case: int | None = None) -> list[TrialResult]:
        return [each for each in self._by_candidate.get(candidate, ()) if case in (None, each.trial.case)]

    def confirming_runs(self, candidate: Candidate, case: int | None = None) -> list[TrialResult]:
        return [each for each in self.of(candidate, case) if each.trial.confirming]

    @cached_property
    def hard_cases(self) -> list[int]:
        """The likely hardest, and any other that settings did badly in. The one that stopped most comes first."""
        stopped = Counter({0: 0})
        for result in self.results:
            others = self.of(result.trial.candidate)
            passed_elsewhere = any(each.trial.case != result.trial.case and each.grade for each in others)
            if result.grade < Grade.CLEAR and passed_elsewhere:
                stopped[result.trial.case] += 1
        ordered = [case for case, _ in stopped.most_common()]
        return sorted(ordered, key=bool) if self.problem.objective else ordered  # costs are those of case 0

    def grade(self, candidate: Candidate) -> Grade:
        """Of its worst test. It must have had one."""
        runs = self.confirming_runs(candidate)
        unproven = Counter(each.trial.case for each in runs if not each.proven)
        if max(unproven.values(), default=0) >= MOST_CONFIRMING_RUNS:
            return Grade.MISSED
        return min(each.grade for each in self.of(candidate))

    def shortfall(self, candidate: Candidate) -> float:
        """Its worst, in the hard cases and wherever it missed."""
        results = self.of(candidate)
        counted = [each for each in results if not each.trial.confirming or not each.grade]
        hard = [each for each in counted if each.trial.case in self.hard_cases]
        return max(each.shortfall for each in hard or results)

    def cost(self, candidate: Candidate) -> float:
        """Its objective in its first test of case 0, since tests of other lengths do not compare."""
        return next((each.cost for each in self.of(candidate, 0)), math.inf)

    def holds_in(self, candidate: Candidate, case: int) -> bool:
        proven = [each for each in self.confirming_runs(candidate, case) if each.proven]
        return len(proven) >= MOST_CONFIRMING_RUNS or any(each.grade is Grade.CLEAR for each in proven)

    def is_confirmed(self, candidate: Candidate) -> bool:
        cases = range(len(self.problem.cases))
        return all(self.holds_in(candidate, case) for case in cases) and self.grade(candidate) > Grade.MISSED

    def contenders(self, least: Grade) -> list[Candidate]:
        return [each for each in self.tried if self.problem.allows(each) and self.grade(each) >= least]

    @cached_property
    def setbacks(self) -> int:
        """How many picks did worse in a long run than their short tests promised."""
        runs = (each for each in self.results if each.trial.confirming)
        return len({each.trial.candidate for each in runs if each.grade < Grade.CLEAR})

    def equally_good(self, contenders: Sequence[Candidate]) -> list[Candidate]:
        """The best of them and those that cannot be told from it, the one to pick first.

        That has the fewest changes. Each setback makes the choice more careful, since it shows that short tests
        miss something that a change may prevent.
        """
        if not contenders:
            return []
        if self.problem.objective:
            noise = 0 if self.problem.objective_parameter else EQUAL_COST
            limit = min(map(self.cost, contenders)) + noise
            contenders = [each for each in contenders if self.cost(each) <= limit]
        limit = min(map(self.shortfall, contenders)) + EQUAL_SHORTFALL
        if not self.setbacks:
            limit = max(limit, AMPLY_WITHIN)
        good = [each for each in contenders if self.shortfall(each) <= limit or not each.changes]
        good.sort(key=lambda each: (len(each.changes), self.cost(each), self.shortfall(each)))
        if self.setbacks >= MOST_SETBACKS:
            good.sort(key=lambda each: -len(each.changes))
        return good

    def being_confirmed(self) -> Candidate | None:
        """The settings that have had a confirming run and have missed nothing, unless others promise more margin."""
        begun = [each for each in self.contenders(Grade.NARROW) if self.confirming_runs(each)]
        begun.sort(key=lambda each: (self.is_confirmed(each), self.grade(each)), reverse=True)
        return next((each for each in begun if self.is_confirmed(each) or not self._is_outdone(each)), None)

    def _is_outdone(self, candidate: Candidate) -> bool:
        worst = max(each.shortfall for each in self.confirming_runs(candidate))
        if self.problem.objective or worst <= self.problem.with_margin:
            return False
        limit = self.shortfall(candidate) - EQUAL_SHORTFALL
        return any(self.shortfall(each) < limit for each in self.contenders(Grade.CLEAR))

    def nearest(self) -> Candidate | None:
        """The settings that came closest in their worst test; of those that came as close, the fewest changes."""
        allowed = [each for each in self.tried if self.problem.allows(each)]
        candidates = self.contenders(Grade.NARROW) or allowed or self.tried
        if not candidates:
            return None
        worst = {each: max(result.shortfall for result in self.of(each)) for each in candidates}
        close = [each for each in candidates if worst[each] <= min(worst.values()) + EQUALLY_NEAR]
        return min(close, key=lambda each: (len(each.changes), worst[each]))

    def comparisons(self, pick: Candidate, name: str) -> list[Candidate]:
        """Settings that include the pick's, met the requirements, and were also tried without the change `name`."""
        found = [
            each
            for each in self.tried
            if each.includes(pick) and self.grade(each) > Grade.MISSED and self.of(each.without(name))
        ]
        return sorted(found, key=lambda each: len(each.changes))

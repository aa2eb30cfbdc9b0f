"""Which candidates qualify, in which order, and why none does."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ddsq.advice import caveats
from ddsq.advice.evidence import Evidence
from ddsq.advice.question import Question
from ddsq.models.saturation import under_saturation
from ddsq.spec.frames import in_use, varying
from ddsq.spec.parameters import Parameter, Role
from ddsq.spec.requirements import Requirement
from ddsq.spec.units import counted
from ddsq.spec.verdicts import margin

NEAREST_MISSES = 5


class Judgement:
    """A question, put to each candidate of `evidence`. Every array has a value for each candidate."""

    def __init__(self, question: Question, evidence: Evidence, notes: Sequence[str] = ()) -> None:
        self.question, self.evidence, self._notes = question, evidence, list(notes)
        self.declarations = evidence.selection.declarations
        table = evidence.table
        self.chance = evidence.chance(question.requirements, question.least_chance)
        has_values = table[[each.column for each in question.statistics]].notna().all(axis=1).to_numpy()
        self._known = has_values | (table["runs"].to_numpy() > 0)
        self._likely = has_values & (self.chance >= question.least_chance)
        #: Those that may be judged at all.
        self.allowed = self._known & (~table["extrapolated"].to_numpy() | question.extrapolate)
        self.qualifies = self.allowed & self._likely

    @cached_property
    def _margin(self) -> np.ndarray:
        """The room to spare on the tightest requirement."""
        table = self.evidence.table
        margins = [margin(each, table[each.column].to_numpy()) for each in self.question.requirements]
        return np.min(margins, axis=0) if margins else np.zeros(len(table))

    def costs(self, number: int) -> np.ndarray:
        """By the objective of this number: less is better."""
        objective = self.question.objectives[number]
        is_parameter = isinstance(objective.subject, Parameter)
        return objective.costs(self.evidence.candidates if is_parameter else self.evidence.table)

    def best_first(self, positions: np.ndarray, by_objective: bool = True) -> np.ndarray:
        """By the objective; then facts before predictions; then by chance, and last by the room to spare."""
        keys = [-self._margin, -self.chance, -self.evidence.table["basis"].cat.codes.to_numpy()]
        if by_objective and self.question.objectives:
            keys.append(self.costs(0))
        return positions[np.lexsort([key[positions] for key in keys])]

    def answer(self, positions: np.ndarray) -> pd.DataFrame:
        """The candidates at `positions`, with `attrs` as `ddsq.recommend` describes them."""
        question, found = self.question, self._picks(positions)
        stuck = found.empty and self.allowed.any()
        found.attrs = {
            "requirements": [each.text for each in question.requirements],
            "objective": " and ".join(each.text for each in question.objectives) or None,
            "least_chance": question.least_chance,
            "searched": len(self.chance),
            "blocking": self._blocking() if stuck else [],
            "nearest": self._nearest() if stuck else [],
            "notes": [*self._notes, *self._notes_on_picks(found), *self._notes_on_the_rest(found.empty)],
        }
        return found

    @cached_property
    def _shown(self) -> list[str]:
        """The parameters that the data or the candidates have off their defaults."""
        used = set(in_use(self.declarations, self.evidence.selection.rows))
        used.update(constraint.parameter.name for constraint in self.question.constraints)
        used.update(each.column for each in self.question.objectives)
        others = [name for name in self.declarations.names if name not in used]
        used.update(in_use(self.declarations, self.evidence.candidates[others]))
        return [name for name in self.declarations.names if name in used]

    def _picks(self, positions: np.ndarray) -> pd.DataFrame:
        evidence = self.evidence
        picks = evidence.candidates.take(positions).reset_index(drop=True)
        table = evidence.table.take(positions).reset_index(drop=True).astype({"basis": "str"})
        sought = {each.column: each.maximise for each in self.question.objectives}
        return pd.concat([picks[self._shown].assign(chance=self.chance[positions]), table], axis=1).assign(
            loss_percent=caveats.loss_percent(picks, evidence.selection, evidence.models),
            under_saturation=under_saturation(self.declarations, picks),
            edge_of_data=caveats.edges(picks, evidence.selection, sought),
        )

    def _notes_on_picks(self, found: pd.DataFrame) -> list[str]:
        asked = {constraint.parameter.name for constraint in self.question.constraints}
        conditions = [each.name for each in self.declarations.with_role(Role.CONDITION) if each.name in found]
        return [
            f"each pick holds only at its own {name}; give yours with --{name.replace('_', '-')}"
            for name in varying(found, conditions)
            if name not in asked
        ]

    def _notes_on_the_rest(self, none_qualifies: bool) -> list[str]:
        evidence, notes = self.evidence, []
        if too_short := int(evidence.too_few_samples.sum()):
            neediest = max(self.question.statistics, key=lambda each: each.fewest_samples)
            notes.append(
                f"{counted(too_short, 'measured configuration')} had too few samples to prove anything: "
                f"{neediest.title} needs {neediest.fewest_samples}; measure for longer, or lower latency_count"
            )
        least = self.question.least_chance
        promising = evidence.chance_if_it_works(self.question.requirements) >= least
        unworkable = (evidence.table["runs"].to_numpy() == 0) & promising & (self.chance < least)
        if unworkable.any():
            notes.append(
                f"{unworkable.sum():,} are left out as they lie near tests that failed or proved nothing"
            )
        if left_out := int((self._likely & ~self.allowed).sum()):
            notes.append(
                f"{left_out:,} that may qualify lie outside the measured range; add --extrapolate to see them"
            )
        elif none_qualifies and self._known.any() and not self.allowed.any():
            notes.append(
                "every candidate lies outside the measured range; add --extrapolate to judge them anyway"
            )
        return notes

    def _blocking(self) -> list[dict[str, Any]]:
        """The requirements that nothing meets; else those that alone stand in the way; else all of them."""
        requirements = self.question.requirements

        def qualifying(some: list[Requirement]) -> int:
            least = self.question.least_chance
            return int((self.allowed & (self.evidence.chance(some, least) >= least)).sum())

        counts: list[dict[str, Any]] = [
            {
                "requirement": each.text,
                "meet_it": qualifying([each]),
                "meet_the_others": qualifying([other for other in requirements if other != each]),
            }
            for each in requirements
        ]
        impossible = [count for count in counts if not count["meet_it"]]
        return impossible or [count for count in counts if count["meet_the_others"]] or counts

    def _nearest(self) -> list[dict[Any, Any]]:
        self.chance = self.evidence.chance(self.question.requirements)  # now the low ones matter too
        allowed = np.flatnonzero(self.allowed)
        order = np.lexsort([-self.chance[allowed], -np.minimum(self._margin[allowed], 0)])
        nearest = self.evidence.candidates.take(allowed[order])
        # The values of an objective lie close together, so one miss would be listed many times over.
        sought = [each.column for each in self.question.objectives]
        if others := varying(nearest, [name for name in nearest if name not in sought]):
            nearest = nearest.drop_duplicates(others)
        return self._picks(nearest.index.to_numpy()[:NEAREST_MISSES]).to_dict("records")

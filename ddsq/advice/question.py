"""What a user asks of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import Constraint, Requirement, parse_column, parse_requirements

#: A candidate is recommended when meeting the requirements is four times as likely as missing them.
LEAST_CHANCE = 0.8


@dataclass(frozen=True)
class Objective:
    """A parameter or a result to have the most, or the least, of."""

    subject: Parameter | Statistic
    maximise: bool

    @property
    def column(self) -> str:
        return self.subject.name if isinstance(self.subject, Parameter) else self.subject.column

    @property
    def text(self) -> str:
        return f"{'most' if self.maximise else 'least'} {self.column}"

    def costs(self, table: pd.DataFrame) -> np.ndarray:
        """Less is better. The vendor's default, whose value is not known, comes last."""
        values = table[self.column].to_numpy(float, na_value=np.nan)
        if isinstance(self.subject, Parameter) and self.subject.zero_means:
            values = np.where(values == 0, np.inf, values)
        return np.where(np.isnan(values), np.inf, -values if self.maximise else values)


@dataclass(frozen=True)
class Question:
    requirements: list[Requirement]
    constraints: list[Constraint]
    objectives: list[Objective]
    least_chance: float
    extrapolate: bool

    @classmethod
    def parse(
        cls,
        declarations: Declarations,
        require: str | Sequence[str],
        maximise: Sequence[str],
        minimise: Sequence[str],
        chance: float | None,
        extrapolate: bool,
    ) -> "Question":
        """Raises InputError."""
        if chance is not None and not 0 < chance <= 1:
            raise InputError(f"the chance must be above 0 and at most 1, as in 0.9, not {chance:g}")
        objectives = [Objective(parse_column(text, declarations), False) for text in minimise]
        objectives += [Objective(parse_column(text, declarations), True) for text in maximise]
        for objective in objectives:
            if isinstance(objective.subject, Parameter) and objective.subject.is_text:
                raise InputError(f"{objective.column} is not a number, so there is no {objective.text}")
        requirements, constraints = parse_requirements(require, declarations)
        question = cls(requirements, constraints, objectives, chance or LEAST_CHANCE, extrapolate)
        if not question.statistics:
            example = next(iter(declarations.statistics), "p99")
            raise InputError(f"say what you need of a result, as with --require '{example}<=50'")
        return question

    @property
    def statistics(self) -> list[Statistic]:
        """The results that it mentions."""
        named = [*(each.statistic for each in self.requirements), *(each.subject for each in self.objectives)]
        return [each for each in dict.fromkeys(named) if isinstance(each, Statistic)]

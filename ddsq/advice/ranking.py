"""Which candidates qualify, in which order, and why none does."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ddsq.advice.evidence import Evidence
from ddsq.errors import InputError
from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.requirements import Limit, Requirement, parse_column, parse_requirements

#: A candidate is recommended when meeting the requirements is four times as likely as missing them.
LEAST_CHANCE = 0.8
NEAREST_MISSES = 5


@dataclass(frozen=True)
class Question:
    """What the user asks for."""

    requirements: list[Requirement]
    limits: list[Limit]
    objective: str | None  #: a parameter or a result column
    maximise: bool
    least_chance: float
    extrapolate: bool

    @classmethod
    def parse(
        cls,
        require: Sequence[str],
        maximise: str | None,
        minimise: str | None,
        chance: float | None,
        extrapolate: bool,
    ) -> "Question":
        """Raises InputError."""
        if maximise and minimise:
            raise InputError("maximise or minimise one thing; state the other as a requirement")
        if chance is not None and not 0 < chance <= 1:
            raise InputError(f"the chance must be above 0 and at most 1, as in 0.9, not {chance:g}")
        objective = maximise or minimise
        question = cls(
            *parse_requirements(require),
            objective and parse_column(objective),
            bool(maximise),
            chance or LEAST_CHANCE,
            extrapolate,
        )
        if not question.columns:
            raise InputError("say what you need of a statistic, as with --require 'latency_us_99<=50ms'")
        return question

    @property
    def columns(self) -> list[str]:
        """The result columns that it mentions."""
        named = [*(each.column for each in self.requirements), self.objective]
        return [column for column in dict.fromkeys(named) if column and column not in PARAMETERS]


def answer(question: Question, evidence: Evidence) -> pd.DataFrame:
    """The candidates that qualify, best first. `attrs` is as `ddsq.recommend` describes it."""
    table = evidence.table()
    table.insert(len(PARAMETERS), "chance", evidence.chance(question.requirements))
    known = table[question.columns].notna().all(axis=1).to_numpy()
    allowed = known & (~table["extrapolated"].to_numpy() | question.extrapolate)
    likely = table["chance"].to_numpy() >= question.least_chance
    found = _best_first(question, table[allowed & likely])

    notes = []
    if left_out := int((known & likely & ~allowed).sum()):
        notes.append(
            f"{left_out:,} that may qualify lie outside the measured range; add --extrapolate to see them"
        )
    blocking, nearest = [], []
    if found.empty and allowed.any():
        blocking = _blocking(question, evidence, allowed)
        nearest = _nearest(question, table[allowed])
    elif found.empty and known.any() and not left_out:
        notes.append(
            "every candidate lies outside the measured range; add --extrapolate to judge them anyway"
        )
    found.attrs = {
        "requirements": [each.text for each in question.requirements],
        "objective": question.objective
        and f"{'most' if question.maximise else 'least'} {question.objective}",
        "least_chance": question.least_chance,
        "searched": len(table),
        "blocking": blocking,
        "nearest": nearest,
        "notes": notes,
    }
    return found


def _margin(question: Question, table: pd.DataFrame) -> np.ndarray:
    """The room to spare on the tightest requirement."""
    margins = [each.margin(table[each.column].to_numpy()) for each in question.requirements]
    return np.min(margins, axis=0) if margins else np.zeros(len(table))


def _best_first(question: Question, table: pd.DataFrame) -> pd.DataFrame:
    """By the objective; then facts before predictions; then by chance, and last by the room to spare."""
    keys = [-_margin(question, table), -table["chance"].to_numpy(), -table["basis"].cat.codes.to_numpy()]
    if question.objective:
        keys.append(table[question.objective].to_numpy() * (-1 if question.maximise else 1))
    return table.take(np.lexsort(keys)).astype({"basis": "str"}).reset_index(drop=True)


def _blocking(question: Question, evidence: Evidence, allowed: np.ndarray) -> list[dict[str, Any]]:
    """The requirements that nothing meets; else those that alone stand in the way; else all of them."""

    def qualifying(requirements: list[Requirement]) -> int:
        return int((allowed & (evidence.chance(requirements) >= question.least_chance)).sum())

    counts: list[dict[str, Any]] = [
        {
            "requirement": each.text,
            "meet_it": qualifying([each]),
            "meet_the_others": qualifying([other for other in question.requirements if other != each]),
        }
        for each in question.requirements
    ]
    impossible = [count for count in counts if not count["meet_it"]]
    return impossible or [count for count in counts if count["meet_the_others"]] or counts


def _nearest(question: Question, table: pd.DataFrame) -> list[dict[str, Any]]:
    order = np.lexsort([-table["chance"].to_numpy(), -np.minimum(_margin(question, table), 0)])
    return list(json.loads(table.take(order[:NEAREST_MISSES]).to_json(orient="records")))

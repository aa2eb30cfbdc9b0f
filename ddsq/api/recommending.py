"""Which configuration to use, how far a load can go, and what one result costs in another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ddsq.advice import pareto
from ddsq.advice.candidates import offered, searched
from ddsq.advice.capacity import capacities
from ddsq.advice.evidence import Evidence
from ddsq.advice.model_source import ModelSource
from ddsq.advice.question import Question
from ddsq.advice.ranking import Judgement
from ddsq.api.context import job_runner, open_store
from ddsq.api.profiles import Profile, profile_of
from ddsq.campaign.campaign import as_list
from ddsq.errors import InputError
from ddsq.models.saturation import loss_statistics, under_saturation
from ddsq.spec.frames import to_configurations
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import delivery_requirements
from ddsq.spec.standard import WORKLOAD
from ddsq.store.records import load_campaign
from ddsq.store.versions import WORKLOAD_VERSION

Candidates: TypeAlias = pd.DataFrame | str | Path  #: configurations, or a table file of them


def recommend(
    name: str,
    require: str | Sequence[str] = (),
    candidates: Candidates | None = None,
    maximise: str | None = None,
    minimise: str | None = None,
    chance: float | None = None,
    extrapolate: bool = False,
    model: str | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
) -> pd.DataFrame:
    """Every configuration with at least `chance` (default 0.8) of meeting `require`, best first.

    `require` holds such texts as "p99<=50ms" and "pub_count=5". A model that is missing, or older than the
    results, is trained first. The columns are the parameters, `chance`, `basis` (measured, partly measured or
    predicted), `runs`, `samples`, each statistic named with its `_low` and `_high`, `extrapolated`,
    `loss_percent`, `under_saturation` and `edge_of_data`. `attrs` has `requirements`, `objective`,
    `least_chance`, `searched` and `notes`; when nothing qualifies, `blocking` and `nearest` say why.
    """
    return Adviser(name, candidates, chance, extrapolate, model, where, pool).recommend(
        require, maximise, minimise
    )


def capacity(
    name: str,
    load: str,
    require: str | Sequence[str],
    candidates: Candidates | None = None,
    chance: float | None = None,
    extrapolate: bool = False,
    model: str | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
) -> pd.DataFrame:
    """How far the parameter `load` can go within `require`: a row for each choice of the others, furthest first.

    The columns are those of `recommend`, and `at_least`, which is true where the data ends before the
    requirements break. `attrs["choices"]` also counts the choices with which no value qualifies.
    """
    return Adviser(name, candidates, chance, extrapolate, model, where, pool).capacity(load, require)


def tradeoff(
    name: str,
    minimise: str | Sequence[str] = (),
    maximise: str | Sequence[str] = (),
    require: str | Sequence[str] = (),
    candidates: Candidates | None = None,
    chance: float | None = None,
    extrapolate: bool = False,
    model: str | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
) -> pd.DataFrame:
    """The Pareto front of two results: of the configurations that meet `require`, those that none beats in both.

    The columns are those of `recommend`. The best in the first objective comes first.
    """
    return Adviser(name, candidates, chance, extrapolate, model, where, pool).tradeoff(
        minimise, maximise, require
    )


class Adviser:
    """Answers the three questions above about one dataset."""

    def __init__(
        self,
        name: str,
        candidates: Candidates | None,
        chance: float | None,
        extrapolate: bool,
        model: str | None,
        where: Mapping[str, str] | None,
        pool: bool,
    ) -> None:
        self._source = ModelSource(open_store(), name, model, where, pool)
        self._candidates, self._chance, self._extrapolate = candidates, chance, extrapolate
        self.declarations, self._rows = self._source.selection
        record = load_campaign(self._source.store, name)
        self.campaign = record[0] if record else None

    def recommend(
        self, require: str | Sequence[str], maximise: str | None, minimise: str | None
    ) -> pd.DataFrame:
        if maximise and minimise:
            raise InputError("maximise or minimise one thing; require the other, or see `ddsq tradeoff`")
        judgement = self._judge(self._question(require, maximise or (), minimise or ()))
        return judgement.answer(judgement.best_first(np.flatnonzero(judgement.qualifies)))

    def capacity(self, load: str, require: str | Sequence[str]) -> pd.DataFrame:
        question = self._question(require, load, ())
        if not isinstance(question.objectives[0].subject, Parameter):
            raise InputError(
                f"{load} is a result; name a parameter, or use `ddsq recommend --maximise {load}`"
            )
        return capacities(self._judge(question, fill_in=True))

    def tradeoff(
        self, minimise: str | Sequence[str], maximise: str | Sequence[str], require: str | Sequence[str]
    ) -> pd.DataFrame:
        named = [*as_list(minimise), *as_list(maximise)]
        if len(named) != 2 or named[0] == named[1]:
            raise InputError("name two things to trade, as with --minimise p99 --minimise pub_cpu_percent")
        judgement = self._judge(self._question(require, maximise, minimise))
        surest_first = judgement.best_first(np.flatnonzero(judgement.qualifies), by_objective=False)
        on_front = pareto.front(judgement.costs(0)[surest_first], judgement.costs(1)[surest_first])
        return judgement.answer(surest_first[on_front])

    def profile(self, picks: pd.DataFrame) -> Profile:
        """Of the first of `picks`, for the version of its workload that it was measured or predicted with."""
        best = self.declarations.complete(to_configurations(self.declarations, picks.head(1))[0])
        versions = self._rows.loc[
            self._rows[WORKLOAD.name] == best[WORKLOAD.name], WORKLOAD_VERSION.name
        ].dropna()
        return profile_of({WORKLOAD_VERSION.name: next(iter(versions), None), **best}, self.campaign)

    def _question(
        self, require: str | Sequence[str], maximise: str | Sequence[str], minimise: str | Sequence[str]
    ) -> Question:
        question = Question.parse(
            self.declarations, require, as_list(maximise), as_list(minimise), self._chance, self._extrapolate
        )
        paced = ~under_saturation(self.declarations, self._rows)
        implied = delivery_requirements(question.statistics, question.requirements, self.declarations)
        implied = [each for each in implied if self._rows.loc[paced, each.column].notna().any()]
        return replace(question, requirements=[*question.requirements, *implied])

    def _judge(self, question: Question, fill_in: bool = False) -> Judgement:
        source, selection = self._source, self._source.selection
        for statistic in question.statistics:
            if self._rows[statistic.column].isna().all():
                raise InputError(
                    f"{source.name} has no trusted measurement of {statistic.column}, so nothing is known of it"
                )
        notes: list[str] = []
        if self._candidates is None:
            frame = searched(selection, self.campaign, question, fill_in)
        else:
            frame, notes = offered(selection, self._candidates, question.constraints)
        models, trained = source.current(
            job_runner(source.store),
            needed=[each.metric.name for each in question.statistics],
            welcome=[each.metric.name for each in loss_statistics(*selection)],
        )
        return Judgement(
            question, Evidence(frame, question.statistics, selection, models), [*notes, *trained]
        )

"""What to measure next, for a map of the space or towards a goal."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ddsq.advice.candidates import offered
from ddsq.advice.search_space import grid, known_space, limited, runnable
from ddsq.api.context import open_store
from ddsq.campaign.campaign import as_list
from ddsq.campaign.declaring import for_tests
from ddsq.campaign.method import Sampling
from ddsq.errors import InputError, UnknownParameterError
from ddsq.importing.sweeps import declare_parameters
from ddsq.search.campaign_file import write_campaign_file
from ddsq.search.mapping import model_so_far, plan_map
from ddsq.search.objective import SearchObjective
from ddsq.search.planning import no_results, shortlist
from ddsq.search.suggesting import Goal, plan_towards
from ddsq.spec.declarations import Declarations, united
from ddsq.spec.frames import completed, in_use, to_frame
from ddsq.spec.requirements import Constraint, delivery_requirements, parse_requirements
from ddsq.spec.standard import PAPER_PARAMETERS, WORKLOAD
from ddsq.store.records import load_campaign
from ddsq.store.selection import Selection, has_tests, select
from ddsq.tables.configurations import Configurations, as_frame, ignored_columns, parse_configurations
from ddsq.tables.files import read_table
from ddsq.tables.headers import name_finder, spellings
from ddsq.workloads.registry import built_in_workloads

MOST_AT_ONCE = 1000


def suggest(
    name: str,
    count: int,
    candidates: Configurations | str | Path | None = None,
    limits: str | Sequence[str] = (),
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    seed: int = 1,
    minimise: str | None = None,
    maximise: str | None = None,
    require: str | Sequence[str] = (),
) -> pd.DataFrame:
    """The unmeasured configurations most worth measuring next, the most useful first.

    With `minimise`, `maximise` or a `require` such as "p99<=50ms", they are those most likely to beat the best so
    far. Otherwise they are those that most improve the model. They come from `candidates`, or else the campaign's
    space or the measured range, under `limits` such as "sub_count=1..25". The dataset may have no results yet; the
    candidates' columns are then the parameters. `attrs` has `notes` and, with no goal, `error`: the
    cross-validated log error so far.
    """
    wish = Wish(minimise, maximise, as_list(require), as_list(limits))
    return Suggester(name, wish, candidates, where, pool).suggest(count, seed)


class Wish(NamedTuple):
    """What is asked for, as it was typed."""

    minimise: str | None
    maximise: str | None
    require: list[str]
    limits: list[str]


class Suggester:
    def __init__(
        self,
        name: str,
        wish: Wish,
        candidates: Configurations | str | Path | None,
        where: Mapping[str, str] | None,
        pool: bool,
    ) -> None:
        store = open_store()
        record = load_campaign(store, name)
        self.name, self.campaign, self._wish = name, record[0] if record else None, wish
        self._table = None
        if candidates is not None:
            self._table = (
                read_table(candidates) if isinstance(candidates, str | Path) else as_frame(candidates)
            )
        self._is_aimed = bool(wish.minimise or wish.maximise or wish.require)
        if has_tests(store, name):
            declarations, rows = select(store, name, where, pool)
        else:
            declarations = self.campaign.declarations if self.campaign else self._first_declarations()
            rows = no_results(declarations)
        #: Whether its parameters are only the columns of somebody's table.
        self._is_foreign = not self.campaign and not _can_run(declarations)
        if self.campaign:  # it may have a workload with no result yet
            declarations = united([self.campaign.declarations, declarations])
        elif self._is_foreign and self._table is not None:
            declarations = declare_parameters(self._table, declarations)
        self.declarations, self.rows = declarations, rows

    def _first_declarations(self) -> Declarations:
        """What the built-in workloads declare, unless the candidates have other parameters."""
        known = united(
            [for_tests(name, each.declarations, []) for name, each in built_in_workloads().items()]
        )
        parameters = [
            each.but(default=None) if each.name == WORKLOAD.name else each for each in known.parameters
        ]
        known = Declarations(parameters=tuple(parameters), metrics=known.metrics)
        if self._table is None:
            return known
        found = set(map(name_finder(spellings(known.parameters)), self._table.columns))
        has_load = {each.name for each in PAPER_PARAMETERS[:3]} <= found
        if has_load and not (self._is_aimed and ignored_columns(self._table, known)):
            return Declarations(parameters=known.parameters)  # the results may come under other names
        return declare_parameters(self._table)

    def suggest(self, count: int, seed: int) -> pd.DataFrame:
        if not 1 <= count <= MOST_AT_ONCE:
            raise InputError(f"ask for 1 to {MOST_AT_ONCE:,} suggestions at a time, not {count:,}")
        declarations, rows = self.declarations, self.rows
        on_results, constraints = parse_requirements(self._wish.limits, declarations)
        if on_results:
            raise InputError(f"{on_results[0].text} is a bound on a result; give it with --require")
        goal, more = self._goal()
        candidates, notes = self._candidates([*constraints, *more], goal, seed)
        error = None
        if goal:
            chosen = plan_towards(goal, declarations, candidates, rows, count, seed)
        else:
            model = model_so_far(declarations, rows)
            chosen = plan_map(declarations, candidates, rows, count, model=model, seed=seed)
            error = model.error if model else None
        if len(chosen) < count:
            why = "measured" if goal else "measured, or likely to fail"
            notes.append(f"only {len(chosen):,} of {count:,}: the other candidates are {why}")
        if self._table is not None and (self._is_foreign or (goal and not declarations.metrics)):
            # Its own headers and cells, so that the rows still match it.
            shown = self._table.drop(columns=ignored_columns(self._table, declarations)).iloc[chosen.index]
        else:
            shown = chosen[in_use(declarations, candidates)]
        shown = shown.reset_index(drop=True)
        shown.attrs = {"error": error, "notes": notes}
        return shown

    def write_campaign(self, chosen: pd.DataFrame, path: Path) -> None:
        """Raises InputError if there is nothing that ddsq could run."""
        if self._is_foreign:
            raise InputError(f"{self.name} is of no workload that ddsq runs; write the suggestions as a .csv")
        if chosen.empty:
            raise InputError(f"there is nothing left to measure, so {path} was not written")
        typed = parse_configurations(chosen, self.declarations)
        write_campaign_file(path, self.name, typed, Selection(self.declarations, self.rows), self.campaign)

    def _goal(self) -> tuple[Goal | None, list[Constraint]]:
        """And the limits on parameters that were given as requirements."""
        declarations, (minimise, maximise, require, _) = self.declarations, self._wish
        if not declarations.metrics:  # what the results will be called is not known yet
            constraints = []
            for text in require:
                with suppress(UnknownParameterError):
                    constraints += parse_requirements(text, declarations)[1]
            has_goal = minimise or maximise or len(constraints) < len(require)
            return Goal(None, []) if has_goal else None, constraints
        requirements, constraints = parse_requirements(require, declarations)
        objective = SearchObjective.parse(minimise, maximise, declarations)
        if not objective and not requirements:
            return None, constraints
        named = [*(objective.statistics if objective else ()), *(each.statistic for each in requirements)]
        for implied in delivery_requirements(named, requirements, declarations):
            if implied.column in self.rows and self.rows[implied.column].notna().any():
                requirements.append(implied)
        return Goal(objective, requirements), constraints

    def _candidates(
        self, constraints: list[Constraint], goal: Goal | None, seed: int
    ) -> tuple[pd.DataFrame, list[str]]:
        declarations, rows, campaign = self.declarations, self.rows, self.campaign
        if self._table is not None:
            if rows.empty:  # what the table lacks is as the campaign fixes it, or else has its default
                axes = campaign.space.axes if campaign else {}
                ends = [{name: axis[end] for name, axis in axes.items()} for end in (0, -1)]
                rows = to_frame(declarations, ends)
            return offered(Selection(declarations, completed(declarations, rows)), self._table, constraints)
        if campaign and campaign.sampling.method == "list" and campaign.space.varying:
            campaign = campaign.model_copy(update={"sampling": Sampling()})  # as `write_campaign` leaves it
        if not (constraints or len(rows) or (campaign and campaign.sampling.method != "list")):
            raise InputError(
                f"{self.name} has neither results nor a campaign with a space; give --candidates FILE, "
                "or ranges such as --datalen-bytes 100..64000 --sub-count 1..25"
            )
        space = limited(known_space(declarations, campaign, rows), constraints, reach=True)
        drawn = grid(space) if goal else to_frame(declarations, shortlist(space, seed, len(rows)))
        return runnable(declarations, drawn, self.campaign), []


def _can_run(declarations: Declarations) -> bool:
    workload = declarations.find_parameter(WORKLOAD.name)
    return bool(workload and set(workload.choices) & built_in_workloads().keys())

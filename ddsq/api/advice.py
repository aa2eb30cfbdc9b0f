"""What to measure next, and which configuration to use."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from ddsq.advice.evidence import Evidence
from ddsq.advice.model_source import ModelSource
from ddsq.advice.ranking import Question, answer
from ddsq.advice.search_space import grid, known_space, limited, runnable, within
from ddsq.api.context import job_runner, open_store
from ddsq.campaign.file import Campaign
from ddsq.errors import InputError
from ddsq.spec.configuration import PARAMETERS, Configuration, parse_test
from ddsq.spec.requirements import Limit, parse_requirements, split_column
from ddsq.store.campaigns import load_campaign, load_failures
from ddsq.store.datasets import has_dataset
from ddsq.store.selection import trusted_rows
from ddsq.store.store import Store
from ddsq.tables.files import parse_configurations, read_configurations

Candidates: TypeAlias = pd.DataFrame | str | Path  #: configurations, or a CSV or Parquet file of them


def suggest(
    name: str,
    count: int,
    candidates: Candidates | None = None,
    limits: Sequence[str] = (),
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    seed: int = 1,
) -> pd.DataFrame:
    """The unmeasured configurations most worth measuring next, the most useful first.

    They come from `candidates`, or else the campaign's space or the measured range, under `limits` such as
    "sub_count=1..25". The dataset may have no results yet. `attrs` has `error`, the cross-validated log
    error of mean latency so far, and `notes`.
    """
    from ddsq.search import planning  # loads scikit-learn, which recommending can do without

    if not 1 <= count <= planning.MOST_AT_ONCE:
        raise InputError(f"ask for 1 to {planning.MOST_AT_ONCE:,} suggestions at a time, not {count:,}")
    on_results, on_parameters = parse_requirements(limits)
    for each in on_results:
        raise InputError(f"suggestions can be limited by parameters only, not by {each.text}")
    store = open_store()
    rows = trusted_rows(store, name, where, pool) if has_dataset(store, name) else planning.no_results()
    campaign, failed = _campaign(store, name), _failed(store, name)
    if candidates is not None:
        offered = _offered(candidates, on_parameters)
    elif on_parameters or len(rows) or (campaign and campaign.sampling.method != "list"):
        space = limited(known_space(campaign, rows), on_parameters, reach=True)
        offered = runnable(
            planning.shortlist(space, seed, len(rows) + len(failed)), _workloads(campaign, rows)
        )
    else:
        raise InputError(
            f"{name} has neither results nor a campaign with a space; give --candidates FILE, "
            "or ranges such as --datalen-bytes 100..64000 --sub-count 1..25"
        )
    plan = planning.plan(offered, rows, count, failed=failed, seed=seed)
    chosen = pd.DataFrame(plan.configurations, columns=PARAMETERS, dtype="int64")
    shortfall = f"only {len(chosen):,} of {count:,}: the other candidates are measured, or likely to fail"
    chosen.attrs = {"error": plan.error, "notes": [shortfall] * (len(chosen) < count)}
    return chosen


def recommend(
    name: str,
    require: Sequence[str],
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

    `require` holds such texts as "latency_us_99<=50ms" and "pub_count=5". A model that is missing, or
    older than the results, is trained first. The columns are the parameters, `chance`, `basis` (measured,
    partly measured or predicted), `runs`, each statistic named with its `_low` and `_high`, and
    `extrapolated`. `attrs` has `requirements`, `objective`, `least_chance`, `searched` and `notes`; when
    nothing qualifies, `blocking` and `nearest` say why.
    """
    question = Question.parse(require, maximise, minimise, chance, extrapolate)
    offered = None if candidates is None else _offered(candidates, question.limits)
    store = open_store()
    metrics = list(dict.fromkeys(split_column(column)[0] for column in question.columns))
    source = ModelSource(store, name, metrics, model, where, pool)
    rows = source.rows
    for column in question.columns:
        if rows[column].isna().all():
            raise InputError(f"{name} has no trusted measurement of {column}, so nothing is known of it")
    if offered is None:
        offered = _search_space(_campaign(store, name), rows, question)
    models, notes = source.current(job_runner(store))
    if failed := _failed(store, name) - set(rows[list(PARAMETERS)].itertuples(index=False, name=None)):
        given_up = pd.MultiIndex.from_frame(offered).isin(failed)
        notes += [f"{given_up.sum():,} that failed on the testbed are left out"] * int(given_up.any())
        offered = offered[~given_up]
    found = answer(question, Evidence(offered, question.columns, rows, models))
    found.attrs["notes"][:0] = notes
    return found


def _campaign(store: Store, name: str) -> Campaign | None:
    record = load_campaign(store, name)
    return record[0] if record else None


def _failed(store: Store, name: str) -> set[Configuration]:
    return {parse_test(run.test).configuration for run in load_failures(store, name)}


def _workloads(campaign: Campaign | None, rows: pd.DataFrame) -> list[str]:
    return [campaign.workload] if campaign and rows.empty else rows["workload"].unique().tolist()


def _offered(candidates: Candidates, limits: Sequence[Limit]) -> pd.DataFrame:
    if isinstance(candidates, str | Path):
        parsed = read_configurations(candidates)
    else:
        parsed = parse_configurations(pd.DataFrame(candidates), "the table of candidates")
    if parsed.empty:
        raise InputError("the table of candidates has no rows")
    return within(parsed, limits).drop_duplicates()


def _search_space(campaign: Campaign | None, rows: pd.DataFrame, question: Question) -> pd.DataFrame:
    """A grid over the known space, and whatever was measured."""
    space = limited(known_space(campaign, rows), question.limits, question.extrapolate)
    measured = rows[list(PARAMETERS)].astype("int64")
    for limit in question.limits:
        measured = measured[limit.allows(measured[limit.parameter])]
    searched = grid(space, fine_lengths=question.objective == "datalen_bytes")
    return runnable(pd.concat([searched, measured]).drop_duplicates(), _workloads(campaign, rows))

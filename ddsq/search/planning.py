"""The next tests of a campaign that chooses them as it goes. This is the core of a CPU job."""

from collections.abc import Callable, Sequence
from itertools import islice

import pandas as pd

from ddsq.campaign.campaign import Campaign
from ddsq.campaign.spread import spread
from ddsq.search.mapping import SHORTLIST, model_so_far, plan_map
from ddsq.search.plan import Plan, PlannedTest
from ddsq.search.tuning.planner import plan_tune
from ddsq.search.tuning.problem import TuningProblem
from ddsq.search.tuning.record import load_tuning, save_tuning
from ddsq.spec.declarations import Configuration, Declarations
from ddsq.spec.frames import default_column, to_configurations, to_frame
from ddsq.spec.space import Space
from ddsq.spec.tests import Test
from ddsq.store.checks import DamagedFileError
from ddsq.store.columns import FAILED
from ddsq.store.selection import Selection, has_tests, select
from ddsq.store.store import Store
from ddsq.store.versions import WORKLOAD_VERSION

__all__ = ["Plan", "PlannedTest", "plan_next"]


def plan_next(store: Store, campaign: Campaign, pending: Sequence[Test], count: int) -> Plan:
    """`pending` are the tests that were planned and are not yet stored; some may have been stored meanwhile.

    An adaptive campaign gets up to `count` configurations. A tune decides for itself how many tests to add.
    """
    selection = own_results(store, campaign)
    if campaign.sampling.method == "tune":
        return _plan_tune(store, campaign, selection, pending)
    declarations, seed = campaign.declarations, campaign.sampling.seed
    drawn = shortlist(campaign.space, seed, len(selection.rows) + len(pending), campaign.measurable)
    candidates = to_frame(declarations, map(campaign.fitted, drawn))
    queued = to_frame(declarations, (test.configuration for test in pending))
    model = model_so_far(selection.declarations, selection.rows)
    chosen = plan_map(declarations, candidates, selection.rows, count, queued, model, seed)
    named = chosen[list(campaign.space.axes)]
    tests = [PlannedTest(campaign.test_of(each)) for each in to_configurations(declarations, named)]
    return Plan(tests, error=model.error if model else None)


def _plan_tune(store: Store, campaign: Campaign, selection: Selection, pending: Sequence[Test]) -> Plan:
    rows = selection.rows
    if version := selection.declarations.find_parameter(WORKLOAD_VERSION.name):
        rows = rows[rows[version.name] == default_column(version, rows)]  # the newest
    rows = rows[(rows["latency_count"] == campaign.latency_count) & rows["duration_sec"].notna()]
    try:
        last = load_tuning(store, campaign.name)
    except DamagedFileError:
        last = None  # the results so far still guide the search, and the pick is confirmed afresh
    rows = rows.sort_values("measured_at", kind="stable", na_position="first", ignore_index=True)
    plan, record = plan_tune(TuningProblem(campaign), rows, pending, last)
    save_tuning(store, campaign.name, record)
    return plan


def own_results(store: Store, campaign: Campaign) -> Selection:
    """The results and failures of the campaign's testbed and workloads."""
    if not has_tests(store, campaign.name):
        return Selection(campaign.declarations, no_results(campaign.declarations))
    declarations, rows = select(store, campaign.name, pool=True)
    own = (rows["testbed"] == campaign.testbed) & rows["workload"].isin(campaign.workloads)
    return Selection(declarations, rows[own].reset_index(drop=True))


def no_results(declarations: Declarations) -> pd.DataFrame:
    described = ["result_id", "duration_sec", "latency_count", "measured_at", "run_sec", FAILED]
    return to_frame(declarations, []).reindex(columns=list(dict.fromkeys([*declarations.names, *described])))


def shortlist(
    space: Space, seed: int, used: int, measurable: Callable[[Configuration], bool] | None = None
) -> list[Configuration]:
    """Enough of `space`, spread evenly, to choose from when `used` configurations are ruled out."""
    return list(islice(filter(measurable, spread(space, seed)), SHORTLIST + used))

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ddsq
from ddsq.errors import InputError
from ddsq.search.points import Points
from ddsq.search.scores import shortfalls
from ddsq.search.surrogate import Surrogate
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.standard import DELIVERED_PERCENTAGE, LATENCY_US

#: A made-up program. One parameter is idle, and it does not work when it logs from over 4 threads.
TABLE = pd.DataFrame(
    itertools.product(
        [1, 2, 4, 8, 16, 32], ["raw", "lz4", "zstd"], [0, 0.5, 1.5, 9], [False, True], range(5)
    ),
    columns=["Threads", "codec", "pause ms", "LOGGING", "spare"],
)
NAMES = list(TABLE)
TABLE["time"] = (16 / TABLE["Threads"] + TABLE["Threads"] / 16) * TABLE["codec"].map(
    {"raw": 3, "lz4": 1.5, "zstd": 1}
)
TABLE["time"] *= 1 + TABLE["pause ms"] / 4
TABLE["memory"] = 10.0 * TABLE["Threads"]
TABLE.loc[TABLE["LOGGING"] & (TABLE["Threads"] > 4), ["time", "memory"]] = np.nan


def search(table, until, count=1, most=30, **goal):
    """The rows that were measured, as a user's own loop would."""
    seen = table[:0]
    while len(seen) < most and not until(seen).any():
        picks = ddsq.suggest("own", count, table[NAMES], **goal)
        assert list(picks) == NAMES
        measured = picks.merge(table)
        ddsq.import_results(measured, "own", parameters=NAMES, metrics=["time", "memory"])
        seen = pd.concat([seen, measured])
    assert not seen.duplicated(NAMES).any()
    assert until(seen).any()
    return seen


def test_the_best_of_a_table_is_found_from_nothing_despite_failures():
    search(TABLE, lambda seen: seen["time"] == TABLE["time"].min(), minimise="time", seed=3)


def test_a_bound_is_kept_in_batches_too():
    best = TABLE.query("memory <= 40")["time"].min()
    goal = {"minimise": "time", "require": ["memory<=40"]}
    search(TABLE, lambda seen: (seen["time"] == best) & (seen["memory"] <= 40), count=4, most=28, **goal)


def test_the_greatest_is_found_too():
    search(TABLE, lambda seen: seen["time"] == TABLE["time"].max(), count=2, maximise="time")


def test_suggestions_keep_away_from_failures_and_follow_the_seed():
    tried = TABLE.sample(60, random_state=1)
    ddsq.import_results(tried, "own", parameters=NAMES, metrics=["time", "memory"])
    picks = ddsq.suggest("own", 6, TABLE[NAMES], minimise="time")
    assert picks.merge(TABLE)["time"].isna().sum() <= 1
    assert picks.equals(ddsq.suggest("own", 6, TABLE[NAMES], minimise="time"))
    assert set(ddsq.suggest("own", 3, TABLE[NAMES], minimise="time", require="codec=raw")["codec"]) == {"raw"}
    firsts = [ddsq.suggest("new", 2, TABLE[NAMES], minimise="time", seed=seed) for seed in (1, 2)]
    assert not firsts[0].equals(firsts[1])
    with pytest.raises(InputError, match="did you mean time"):
        ddsq.suggest("own", 1, TABLE[NAMES], minimise="tim")


def test_a_column_for_each_choice_is_one_category():
    frame = pd.get_dummies(TABLE["codec"], dtype=int).assign(logging=TABLE["LOGGING"].astype(int))
    points = Points.of(Declarations(parameters=[Parameter(name=name) for name in frame]), frame)
    assert [len(set(column)) for column in points.coordinates.T] == [3, 2]


def test_the_surrogate_learns_which_parameters_matter_and_knows_what_it_does_not_know():
    rng = np.random.default_rng(0)
    points = Points(rng.random((300, 8)), np.zeros(8, bool))
    truth = 4 * np.sin(3 * points.coordinates[:, 0]) * points.coordinates[:, 1]
    mean, deviation = Surrogate(points, np.arange(30), truth[:30], rng).predict(np.arange(30, 300))
    errors = np.abs(mean.mean(axis=0) - truth[30:])
    assert errors.mean() < 0.15 * truth.std()
    assert (errors < 2 * deviation.mean(axis=0)).mean() > 0.85


@given(
    st.sampled_from(
        ["p99<=20ms", "p99<20ms", "delivered>=99", "delivered=100", "gain>=-2", "gain<=0", "gain>50"]
    ),
    st.lists(st.sampled_from([0, 1, 50, 99, 100, 20_000, 1e9, np.inf, np.nan]), min_size=1),
)
def test_a_shortfall_is_positive_exactly_where_a_bound_is_missed(text, values):
    declarations = Declarations(metrics=(LATENCY_US, DELIVERED_PERCENTAGE, Metric(name="gain", min=None)))
    [requirement], _ = parse_requirements(text, declarations)
    values = np.sort(values)
    found = shortfalls(requirement, pd.DataFrame({requirement.column: values}))
    assert ((found <= 0) == requirement.met_by(values)).all()
    assert (np.isnan(found) == np.isnan(values)).all()
    worse_last = found[np.isfinite(values)][:: 1 if requirement.is_ceiling else -1]
    assert (np.diff(worse_last) >= 0).all()

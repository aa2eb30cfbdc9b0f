from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

from ddsq.errors import ModelError
from ddsq.models.distribution import ASCENDING
from ddsq.models.encoding import Encoding
from ddsq.models.features import Features
from ddsq.models.fitting import ESTIMATORS, fit_model
from ddsq.models.load import DATAGRAM_BYTES
from ddsq.models.trees import Trees
from ddsq.spec.metrics import STATISTICS
from tests.models.simulated import PAPER, papers
from tests.support.output import simulated_table

ROWS = simulated_table(40)
counts, flags = st.integers(1, 10_000), st.integers(0, 1)
configurations = st.tuples(st.integers(1, 2**31 - 1), counts, counts, flags, flags, st.integers(0, 3))


@cache
def model_of(metric, kind="auto"):
    return fit_model(ROWS, PAPER, metric, kind)


def with_metric(metric, values):
    return ROWS.assign(**{f"{metric}_{name}": values * (name != "std") for name in STATISTICS})


@pytest.mark.parametrize(
    ("metric", "kind"),
    [
        *(("latency_us", kind) for kind in ESTIMATORS),
        ("total_samples_per_sec", "auto"),
        ("avg_received_samples_percentage", "auto"),
        ("avg_received_samples_percentage", "linear"),
    ],
)
@settings(max_examples=15)
@given(st.lists(configurations, min_size=1, max_size=20))
def test_any_configuration_gets_a_possible_distribution(metric, kind, x):
    forecast = model_of(metric, kind).forecast(papers(*x))
    values = forecast.values
    assert (np.diff([values[name] for name in ASCENDING], axis=0) >= 0).all()
    assert ((values["min"] <= values["mean"]) & (values["mean"] <= values["max"])).all()
    for name, value in values.items():
        low, high = forecast.interval(name)
        assert ((low >= 0) & (low <= value) & (value <= high) & np.isfinite(high)).all()
        assert "percentage" not in metric or (high <= 100).all()


def test_a_prediction_does_not_depend_on_what_else_is_asked():
    model, many = model_of("latency_us"), pd.concat([simulated_table(50, seed=2)] * 100)
    alone = model.predict(many.iloc[[4321]], ["99"])
    np.testing.assert_allclose(alone.iloc[0], model.predict(many).loc[4321, alone.columns], rtol=1e-6)


@pytest.mark.parametrize("pubs", [2, 50])
def test_the_chance_below_a_threshold_agrees_with_the_interval(pubs):
    forecast = fit_model(simulated_table(160), PAPER, "latency_us").forecast(papers((1000, pubs, 2, 1, 0, 0)))
    low, high = np.ravel(forecast.interval("99"))
    chances = [forecast.chance_below("99", each)[0] for each in (0, low, *forecast.values["99"], high, 1e15)]
    assert chances == pytest.approx([0, 0.05, 0.5, 0.95, 1], abs=0.1)
    assert [chances[1], chances[3]] == pytest.approx([0.05, 0.95], abs=0.001)


def test_intervals_widen_outside_the_training_range():
    x = papers((1000, 2, 2, 1, 0, 0), (1000, 40, 2, 1, 0, 0), (1000, 400, 2, 1, 0, 0))
    assert model_of("latency_us").extrapolated(x).tolist() == [False, True, True]
    assert (np.diff(model_of("latency_us").forecast(x).spreads["mean"]) > 0).all()


def test_an_interval_stays_above_zero_for_what_was_never_zero():
    noise = np.random.default_rng(0).lognormal(0, 2, len(ROWS))
    model = fit_model(with_metric("latency_us", ROWS["latency_us_mean"] * noise), PAPER, "latency_us")
    assert (model.predict(simulated_table(200, seed=2))["latency_us_mean_low"] > 0).all()


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("constant", [0, 7.3])
def test_a_constant_metric_is_predicted_as_it_is(kind, constant):
    metric = "avg_lost_samples"
    forecast = fit_model(with_metric(metric, constant)[:8], PAPER, metric, kind).forecast(ROWS[:8])
    low, high = forecast.interval("mean")
    assert forecast.values["mean"] == pytest.approx(constant, rel=1e-5, abs=1e-9)
    assert ((low <= constant) & (constant <= high)).all()
    assert (forecast.chance_below("mean", constant) > 0.95).all()


def test_a_mostly_zero_metric_is_zero_where_it_was():
    lossy = (ROWS["reliability"] == 0) & (ROWS["multicast"] == 1)
    model = fit_model(with_metric("avg_lost_samples", 5000.0 * lossy), PAPER, "avg_lost_samples")
    predicted = model.predict(papers((1000, 2, 2, 1, 0, 0), (1000, 2, 2, 0, 1, 0)))["avg_lost_samples_mean"]
    assert predicted[0] < 100 < 3000 < predicted[1]


def test_gaps_cost_only_the_values_that_are_missing():
    rows = ROWS.assign(latency_us_20=np.nan)
    rows.loc[:4, "latency_us_mean":"latency_us_99"] = np.nan
    rows.loc[5:15, "latency_us_99"] = np.nan
    model = fit_model(rows, PAPER, "latency_us")
    assert (model.record["rows"], set(STATISTICS) - set(model.statistics)) == (35, {"20"})
    ratio = model.predict(ROWS[5:16])["latency_us_99"] / ROWS["latency_us_99"][5:16].to_numpy()
    assert ratio.between(0.7, 1.4).all()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_five_configurations_are_enough_and_repeats_do_not_count(kind):
    alike = pd.concat([ROWS[:1]] * 5).assign(datalen_bytes=range(1000, 1005))
    assert fit_model(alike, PAPER, "latency_us", kind).predict(ROWS).notna().all(axis=None)
    with pytest.raises(ModelError, match=r"too little data for latency_us.*at least 5.*there are 4"):
        fit_model(pd.concat([ROWS[:4]] * 3), PAPER, "latency_us", kind)


def test_exported_trees_predict_as_scikit_learn_does():
    draw = np.random.default_rng(0)
    features, fresh = draw.lognormal(size=(2, 300, 4))
    forest = RandomForestRegressor(7, random_state=0).fit(features, draw.normal(size=(300, 3)))
    on_a_split = np.tile(forest.estimators_[0].tree_.threshold[:, None], 4)
    for x in (features, fresh, on_a_split):
        np.testing.assert_allclose(Trees.of(forest.estimators_).predict(x), forest.predict(x), atol=1e-6)


@given(st.lists(configurations, min_size=1, max_size=20))
def test_a_cell_is_within_five_percent_and_on_the_same_side_of_the_datagram_limit(rows):
    frame = papers(*rows, *((DATAGRAM_BYTES + over, 1, 1, 0, 0, 0) for over in (0, 1)))
    middles, cell = Features.of(Encoding.of(PAPER, frame), frame).cells(frame)
    sizes = middles[PAPER.names[:3]].to_numpy()[cell]
    np.testing.assert_allclose(sizes, frame[PAPER.names[:3]], rtol=0.05)
    assert ((sizes[:, 0] > DATAGRAM_BYTES) == (frame["datalen_bytes"] > DATAGRAM_BYTES)).all()

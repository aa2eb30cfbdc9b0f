from functools import cache

import numpy as np
import pandas as pd
import pytest

from ddsq.models.archive import from_bytes, to_bytes
from ddsq.models.encoding import Encoding
from ddsq.models.fitting import fit_model
from ddsq.models.questions import whole_configurations
from ddsq.models.scores import log_error
from ddsq.models.working import fit_classifier, has_failed
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import to_frame
from ddsq.spec.metrics import Metric
from ddsq.spec.standard import DATALEN_BYTES, LATENCY_US, RATE_HZ
from tests.models.simulated import PACED, PAPER, numbers_table, paced_table, papers
from tests.support.output import simulated_table

ROWS, FRESH = paced_table(150), paced_table(200, seed=2)
OVERLOADED = {"datalen_bytes": 250_000, "rate_hz": 100, "link_rate_mbps": 20, "workload": "plain"}
LIGHT = {**OVERLOADED, "datalen_bytes": 2000, "rate_hz": 10}


@cache
def model_of(metric, kind="auto"):
    return fit_model(ROWS, PACED, metric, kind)


def error(model, rows, column):
    return log_error(rows[column].to_numpy(), model.predict(rows)[column].to_numpy())


def test_zero_and_unlimited_and_the_vendors_default_each_have_their_place():
    encoding = Encoding.of(PACED, ROWS)
    encoded = encoding.transform(ROWS)
    assert (encoded.min(axis=0) == 0).all()
    assert encoded.max(axis=0) == pytest.approx(1)
    assert len(np.unique(encoded, axis=0)) == len(ROWS[PACED.names].drop_duplicates())
    rate = encoded[:, encoding.parameters.index("link_rate_mbps")]
    assert rate[ROWS["link_rate_mbps"] == 0].min() > rate[ROWS["link_rate_mbps"] == 100].max()


def test_paced_latency_over_links_and_workloads_is_predicted_better_than_by_the_forest():
    auto, forest = (
        error(model_of("latency_us", kind), FRESH, "latency_us_mean") for kind in ("auto", "forest")
    )
    assert auto < 0.6 * forest


def test_the_trend_carries_on_to_a_slower_link_than_was_measured():
    asked = to_frame(PACED, [{**LIGHT, "datalen_bytes": 20_000, "link_rate_mbps": 5}])
    assert model_of("latency_us").extrapolated(asked).all()
    assert model_of("latency_us").predict(asked)["latency_us_mean"][0] == pytest.approx(32_000, rel=0.35)


def test_a_percentile_that_never_comes_is_predicted_as_never_and_meets_no_bound():
    forecast = model_of("latency_us").forecast(to_frame(PACED, [OVERLOADED, LIGHT]))
    assert np.isinf(forecast.values["99"]).tolist() == [True, False]
    assert np.isinf(forecast.interval("99")[1]).tolist() == [True, False]
    assert forecast.chance_below("99", 1e12) == pytest.approx([0, 1], abs=0.1)
    assert forecast.chance_above("99", 0) == pytest.approx([0, 1], abs=0.1)
    assert np.isfinite(forecast.values["min"]).all()


def test_a_test_in_which_nothing_came_counts_against_every_statistic():
    rows = ROWS.copy()
    rows.loc[rows["delivered_percentage"] < 100, [*LATENCY_US.columns, "delivered_percentage"]] = [
        *[np.nan] * 20,
        0,
    ]
    forecast = fit_model(rows, PACED, "latency_us", "linear").forecast(to_frame(PACED, [OVERLOADED, LIGHT]))
    assert forecast.chance_below("mean", 1e12) == pytest.approx([0, 1], abs=0.1)


def test_a_bounded_metric_keeps_its_bounds_and_reaches_them():
    forecast = model_of("delivered_percentage").forecast(to_frame(PACED, [OVERLOADED, LIGHT]))
    assert forecast.values[""][0] < 40
    assert 99.5 < forecast.values[""][1] <= 100
    assert forecast.chance_above("", 99) == pytest.approx([0, 1], abs=0.15)
    table = model_of("delivered_percentage").predict(FRESH)
    assert ((table >= 0) & (table <= 100)).all(axis=None)


def test_a_percentile_of_a_handful_of_samples_is_not_learnt_as_it_is():
    rows = simulated_table(40).assign(latency_samples=1000)
    few = rows.index[:10]
    honest = rows.loc[few, "latency_us_99"].to_numpy()
    rows.loc[few, ["latency_us_99", "latency_us_max"]] = rows.loc[few, ["latency_us_80"] * 2].to_numpy()
    rows.loc[few, "latency_samples"] = 4
    predicted = fit_model(rows, PAPER, "latency_us").predict(rows.loc[few])["latency_us_99"]
    assert np.median(predicted / honest) == pytest.approx(1, abs=0.15)


def test_intervals_are_wider_when_every_test_had_few_samples():
    rows = simulated_table(12)
    sure, unsure = (
        fit_model(rows.assign(latency_samples=count), PAPER, "latency_us", "linear") for count in (999, 20)
    )
    assert (unsure.forecast(rows).spreads["99"] > sure.forecast(rows).spreads["99"]).all()
    assert "99" in unsure.record["too_few_samples"]
    assert not sure.record["too_few_samples"]


def test_failed_tests_count_against_their_neighbours():
    rows = simulated_table(80)
    rows["failed"] = (rows["multicast"] == 1) & (rows["sub_count"] >= 4)
    asked = papers((900, 2, 9, 1, 1, 0), (900, 2, 9, 1, 0, 0), (900, 2, 1, 1, 1, 0))
    assert fit_classifier(PAPER, rows, ~has_failed(rows)).chance(asked) == pytest.approx([0, 1, 1], abs=0.2)


def test_idle_parameters_among_twenty_are_ignored():
    (rows, declarations), (fresh, _) = numbers_table(120, 20), numbers_table(200, 20, seed=2)
    for seed, each in enumerate((rows, fresh)):
        noise = np.random.default_rng(seed).normal(0, 0.03, len(each))
        each["y"] = np.exp(2 * each["p3"] * each["p7"] + np.sin(4 * each["p11"]) + noise)
    model = fit_model(rows, declarations, "y")
    idle = [name for name in declarations.names if name not in ("p3", "p7", "p11")]
    moved = model.predict(fresh.assign(**dict.fromkeys(idle, 0.5)))["y"]
    assert log_error(model.predict(fresh)["y"].to_numpy(), moved.to_numpy()) < 0.04  # the noise is 0.03
    assert error(model, fresh, "y") < 0.06
    predicted = model.predict(fresh)
    assert 0.8 < fresh["y"].between(predicted["y_low"], predicted["y_high"]).mean() < 0.98


def test_negative_values_are_predicted_with_their_sign():
    (rows, declarations), (fresh, _) = numbers_table(40, 2), numbers_table(100, 2, seed=2)
    declarations = Declarations(parameters=declarations.parameters, metrics=(Metric(name="y", min=None),))
    forecast = fit_model(rows.assign(y=10 * rows["p0"] - 7), declarations, "y").forecast(fresh)
    truth = 10 * fresh["p0"].to_numpy() - 7
    assert np.abs(forecast.values[""] - truth).mean() < 0.1
    assert ((forecast.chance_below("", -2) > 0.5) == (truth < -2)).mean() > 0.95


def test_each_topic_has_its_own_trend():
    declarations = Declarations(parameters=(DATALEN_BYTES, RATE_HZ), metrics=(LATENCY_US,)).with_topics(
        ["a", "b"]
    )
    sizes = np.random.default_rng(0).integers(1000, 10_000, (30, 2))
    rows = pd.DataFrame(sizes, columns=["a.datalen_bytes", "b.datalen_bytes"]).assign(
        **{"b.latency_us_mean": sizes[:, 1]}
    )
    model = from_bytes(to_bytes(fit_model(rows, declarations, "b.latency_us")))
    asked = pd.DataFrame({"a.datalen_bytes": [2000], "b.datalen_bytes": [40_000]})
    assert model.predict(asked)["b.latency_us_mean"][0] == pytest.approx(40_000, rel=0.3)


def test_a_parameter_left_out_takes_its_only_value_or_its_default_and_a_load_must_be_given():
    rows = ROWS[ROWS["link_rate_mbps"] == 100]
    constants = fit_model(rows, PACED, "latency_us", "linear").record["constants"]
    unset = {name: rows[name].isna().any() for name in PACED.names}
    given = pd.DataFrame({"datalen_bytes": [5000], "rate_hz": [10.0], "workload": ["tunable"]})
    [whole] = whole_configurations(given, PACED, constants, unset).to_dict("records")
    assert (whole["link_rate_mbps"], whole["link_loss_percent"], np.isnan(whole["heartbeat_ms"])) == (
        100,
        0,
        True,
    )
    with pytest.raises(ValueError, match="add --workload, --rate-hz"):
        whole_configurations(given[["datalen_bytes"]], PACED, constants, unset)

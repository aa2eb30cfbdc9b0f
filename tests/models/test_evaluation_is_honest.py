import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import ddsq
from ddsq.models import fitting
from ddsq.models.scores import log_error, paper_scores, repeat_noise
from ddsq.spec.standard import LATENCY_US
from tests.support.output import simulated_table

pytestmark = pytest.mark.usefixtures("inline_jobs")
ROWS = simulated_table(30)
QUICK = {"models": ["linear"], "metrics": ["latency_us"]}
REFERENCE_SCORES = {
    "r2": metrics.r2_score,
    "rmse": metrics.root_mean_squared_error,
    "mse": metrics.mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "median_ae": metrics.median_absolute_error,
    "explained_variance": metrics.explained_variance_score,
}


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=2, max_size=20))
def test_the_seven_scores_are_scikit_learns(pairs):
    measured, predicted = np.array(pairs, float).T
    expected = {name: score(measured, predicted) for name, score in REFERENCE_SCORES.items()}
    assert paper_scores(measured, predicted) == pytest.approx(expected, abs=1e-9)


def test_log_error_skips_measured_zeros_but_punishes_predicted_ones():
    assert log_error(np.array([0, 1, np.e]), np.array([5, np.e, 1])) == pytest.approx(1)
    assert 5 < log_error(np.array([2.0]), np.array([0.0])) < np.inf


def test_noise_compares_only_repeats():
    assert repeat_noise(np.array([0, 0, 1]), np.array([1, np.e, 1000])) == pytest.approx(1)


def test_no_fit_sees_a_repeat_of_a_test_row_or_a_row_outside(monkeypatch):
    repeats = ROWS.assign(**{name: ROWS[name] * 1.1 for name in LATENCY_US.columns})
    ddsq.import_results(pd.concat([ROWS, repeats]), "lab")
    seen, fit = [], fitting.fit_model
    monkeypatch.setattr(fitting, "fit_model", lambda rows, *rest: seen.append(rows) or fit(rows, *rest))
    scores = ddsq.evaluate("lab", ["sub_count<=5"], **QUICK).query("statistic == 'mean'")
    inside = 2 * (ROWS["sub_count"] <= 5).sum()
    assert scores["rows"].tolist() == [inside, 60 - inside]
    assert scores["noise"].tolist() == pytest.approx([np.log(1.1)] * 2)
    assert sum(map(len, seen)) == 5 * inside  # four fifths five times, and all once
    for rows in seen:
        assert rows["sub_count"].max() <= 5
        assert (rows.value_counts(["datalen_bytes", "pub_count", "sub_count"]) == 2).all()


def test_rows_that_hold_a_zero_are_scored_too():
    rows = ROWS.assign(latency_us_min=ROWS["latency_us_min"].where(ROWS.index % 2 == 0, 0))
    ddsq.import_results(rows, "lab")
    scores = ddsq.evaluate("lab", ["datalen_bytes>=1KB"], **QUICK)
    assert (scores.groupby("statistic")["rows"].sum() == 30).all()


def test_results_that_arrive_meanwhile_change_nothing_and_no_scratch_is_left(store):
    ddsq.import_results(ROWS, "lab")
    store.write(f"scratch/1000-{32 * 'a'}-abandoned.parquet", b"")
    store.write("scratch/2024-my-notes.txt", b"")
    calm = ddsq.evaluate("lab", **QUICK)

    def arrive(done, total):
        ddsq.import_results(simulated_table(2, seed=10 + done), "lab")

    pd.testing.assert_frame_equal(ddsq.evaluate("lab", **QUICK, progress=arrive), calm)
    assert set(calm["split"]) == {"interpolation", "extrapolation"}
    assert store.names("scratch") == ["2024-my-notes.txt"]


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("datalen_bytes<=70", "too little data.*inside the boundary"),
        ("latency_us_99<=5ms", "cannot be a boundary"),
        ("pubcount<=3", "did you mean pub_count"),
    ],
)
def test_a_useless_boundary_is_named(limit, cause):
    ddsq.import_results(ROWS, "lab")
    with pytest.raises(ddsq.DdsqError, match=cause):
        ddsq.evaluate("lab", [limit])


def test_the_default_boundary_leaves_enough_of_each_metric_inside():
    table = ROWS.copy()
    unmeasured = table.nlargest(7, "datalen_bytes").index.symmetric_difference(table.index)
    table.loc[unmeasured, table.columns.str.startswith("latency_us")] = np.nan
    ddsq.import_results(table, "lab")
    scores = ddsq.evaluate("lab", **QUICK)
    assert scores.attrs["inside"] == []
    assert set(scores["split"]) == {"interpolation"} and set(scores["rows"]) == {7}

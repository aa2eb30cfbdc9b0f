import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ddsq.models.auto import AutoRegressor
from ddsq.models.baselines import ForestRegressor, LinearRegressor
from ddsq.models.kernel import Ramps
from ddsq.models.likelihood import _Posterior
from tests.models.simulated import PAPER, numbers_table
from tests.support.output import simulated_table

ROWS = simulated_table(30)
X, Y = ROWS[PAPER.names], ROWS["avg_throughput_mbps_mean"]


@pytest.mark.parametrize("kind", [AutoRegressor, ForestRegressor, LinearRegressor])
def test_each_is_cloned_fitted_and_checks_its_feature_names(kind):
    estimator = clone(kind(metric="avg_throughput_mbps"))
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    predicted = estimator.fit(X, Y).predict(X)
    assert predicted.shape == Y.shape
    assert np.corrcoef(predicted, Y)[0, 1] > 0.5
    assert estimator.feature_names_in_.tolist() == PAPER.names
    for wrong in (X.assign(other=1), X.drop(columns="pub_count"), X.rename(columns={"pub_count": "pubs"})):
        with pytest.raises(ValueError, match="feature names"):
            estimator.predict(wrong)


def test_rows_of_the_papers_six_numbers_get_the_trend_with_nothing_declared():
    estimator = AutoRegressor().fit(X.to_numpy(), ROWS["latency_us_mean"])
    assert estimator.settings_["trend"] == "latency"


def test_auto_works_in_a_pipeline_and_a_grid_search():
    frame, _ = numbers_table(30, 3)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", AutoRegressor())])
    search = GridSearchCV(pipeline, {"model__n_estimators": [5, 10]}, cv=2, error_score="raise")
    assert search.fit(frame, 3 * frame["p0"] - frame["p1"] ** 2 - 1).best_score_ > 0.9


def test_a_plain_frame_may_hold_words_and_gaps():
    frame = pd.DataFrame({"Vendor": ["a", "b"] * 10, "Size (KB)": [*range(1, 20), np.nan]})
    y = frame["Size (KB)"].fillna(5) * np.where(frame["Vendor"] == "a", 1, 10)
    assert AutoRegressor().fit(frame, y).predict(frame) == pytest.approx(y.to_numpy(), rel=0.2)


@pytest.mark.parametrize("is_smooth", [True, False])
def test_the_likelihoods_slope_is_that_of_its_loss(is_smooth):
    draw = np.random.default_rng(0)
    inputs, y = draw.random((15, 3)), draw.normal(size=15)
    ramps = Ramps.of(inputs)
    posterior = _Posterior(
        ramps, ["a", "b", "b"], is_smooth, ramps.heights(inputs), y, draw.uniform(0.5, 1, 15)
    )
    settings = draw.normal(0, 0.3, len(posterior.widths))
    steps = 1e-4 * np.eye(len(settings))
    rises = [
        posterior.loss_and_slope(settings + step)[0] - posterior.loss_and_slope(settings - step)[0]
        for step in steps
    ]
    assert posterior.loss_and_slope(settings)[1] == pytest.approx(np.array(rises) / 2e-4, abs=2e-3)

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler

import ddsq
from ddsq.models.baselines import fit_plane
from ddsq.models.transforms import SCALERS
from ddsq.paper.table import paper_splits
from tests.support.browser import browser_page
from tests.support.output import simulated_table

pytestmark = pytest.mark.usefixtures("inline_jobs")


def test_table_one_is_matched_and_drawn(reference, tmp_path):
    ddsq.import_results(reference / "paper/dataset.csv", "paper")
    sizes = [list(map(len, split)) for split in paper_splits(ddsq.load("paper")).values()]
    assert sizes == [[984, 243], [924, 243]]
    scores = ddsq.reproduce("paper", tmp_path / "figures.html", ["latency_us", "avg_throughput_mbps"])
    assert len(scores) == 2 * 2 * 4 * 4 * 2 * 19
    table = pd.DataFrame(scores.attrs["table"])
    assert len(table) == 16
    assert ((table["r2"] - table["published_r2"]).abs() <= 0.08).all()
    assert table["rows"].iloc[-1] == 161  # the log transform dropped the rest
    with browser_page(offline=True) as page:
        page.goto((tmp_path / "figures.html").as_uri())
        page.wait_for_selector("body.drawn", timeout=120_000)
        assert page.locator(".chart:has(.trace)").count() == 2 + 4 + 8


def test_a_cell_that_overflows_or_has_no_rows_fails_alone():
    rows = simulated_table(30).assign(pub_count=1)
    rows.loc[:2, "datalen_bytes"] = [2**30, 2**30 + 1, 2**30 + 2]
    ddsq.import_results(rows, "lab")
    scores = ddsq.reproduce("lab", metrics=["latency_us", "avg_lost_samples"])
    failed = scores.groupby(["metric", "model", "split", "transform"])["failed"].max()
    assert failed["latency_us", "linear", "extrapolation", "log"] == "overflow"
    assert "too few rows" in failed["avg_lost_samples", "forest", "interpolation", "log"]
    assert (failed["latency_us", "forest"] == "").all()
    assert (scores["r2"].isna() == (scores["failed"] != "")).all()


def test_data_without_the_papers_boundary_is_sent_to_evaluate():
    ddsq.import_results(simulated_table(10).assign(pub_count=1), "lab")
    with pytest.raises(ddsq.DdsqError, match=r"0 outside and 10 inside.*ddsq evaluate"):
        ddsq.reproduce("lab")


def test_the_scalers_are_scikit_learns():
    # With fewer rows than features, the scaler decides which of many exact planes is taken.
    known, fresh, y = np.random.default_rng(0).lognormal(size=(3, 5, 9))
    theirs = FunctionTransformer(), StandardScaler(), MinMaxScaler(), RobustScaler()
    for name, scaler in zip(SCALERS, theirs, strict=True):
        expected = LinearRegression().fit(scaler.fit_transform(known), y).predict(scaler.transform(fresh))
        np.testing.assert_allclose(fit_plane(known, y, name).predict(fresh), expected, atol=1e-8)

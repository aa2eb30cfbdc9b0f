import numpy as np
import pandas as pd
import pytest

import ddsq
from benchmarks import sweeps
from ddsq.models.fitting import fit_model
from ddsq.models.scores import log_error
from tests.models.simulated import PAPER, papers
from tests.support.output import simulated_table

pytestmark = pytest.mark.usefixtures("inline_jobs")
ROWS, FRESH = simulated_table(120), simulated_table(200, seed=2)


def error(model, rows):
    column = f"{model.metric}_mean"
    return log_error(rows[column].to_numpy(), model.predict(rows)[column].to_numpy())


def scaled(rows, metric, factor):
    return rows.assign(**{name: rows[name] * factor for name in rows if name.startswith(metric)})


def test_auto_meets_its_targets_on_the_papers_data(reference):
    ddsq.import_results(reference / "paper/dataset.csv", "paper")
    scores = ddsq.evaluate("paper", ["pub_count<=10", "datalen_bytes<=80000"], ["auto"])
    scores.index = scores["metric"] + "_" + scores["statistic"]
    inside, outside = (scores[scores["split"] == split] for split in ("interpolation", "extrapolation"))
    latency, throughput = (
        ["latency_us_mean", "latency_us_99"],
        ["avg_throughput_mbps_mean", "avg_throughput_mbps_1"],
    )
    assert (inside.loc[latency, "log_error"] <= [0.13, 0.165]).all()
    assert (outside.loc[latency, "log_error"] <= [0.46, 0.61]).all()
    assert (outside.loc[latency + throughput, "r2"] >= [0.60, 0.25, 0.95, 0.75]).all()
    assert outside.loc[throughput, "rows"].tolist() == [243, 243]
    assert inside["coverage"].between(0.85, 0.95).all()
    assert (outside["coverage"] >= 0.8).all()


@pytest.mark.parametrize("metric", ["latency_us", "avg_throughput_mbps"])
@pytest.mark.parametrize("boundary", ["sub_count <= 4", "datalen_bytes >= 1000"])
def test_auto_extrapolates_better_than_the_forest(metric, boundary):
    inside, outside = ROWS.query(boundary), FRESH.query(f"not {boundary}")
    auto, forest = (
        error(fit_model(inside, PAPER, metric, kind, ["mean"]), outside) for kind in ("auto", "forest")
    )
    assert auto < 0.6 * forest


@pytest.mark.parametrize("factor", [0.1, 10])
def test_the_links_cap_is_learnt(factor):
    rows = scaled(ROWS.query("datalen_bytes <= 20000"), "avg_throughput_mbps", factor)
    model = fit_model(rows, PAPER, "avg_throughput_mbps")
    predicted = model.predict(papers(*((60_000, 2, 20, 1, multicast, 0) for multicast in (0, 1))))
    assert predicted["avg_throughput_mbps_mean"].tolist() == pytest.approx(
        [95 * factor / 20, 95 * factor], rel=0.2
    )


def test_a_jump_is_learnt_wherever_it_is():
    known, fresh = (
        scaled(rows, "latency_us", np.where(rows["datalen_bytes"] > 8000, 6, 1)) for rows in (ROWS, FRESH)
    )
    assert error(fit_model(known, PAPER, "latency_us"), fresh) < 0.25


def test_durability_counts_only_where_it_matters():
    known, fresh = (scaled(rows, "latency_us", 1 + 2 * rows["durability"]) for rows in (ROWS, FRESH))
    model = fit_model(known, PAPER, "latency_us")
    assert model.record["settings"]["idle"] == []
    assert error(model, fresh) < 0.25
    assert fit_model(ROWS, PAPER, "latency_us").record["settings"]["idle"] == ["durability"]


def test_fifteen_results_give_useful_predictions_and_honest_intervals():
    predicted = fit_model(ROWS[:15], PAPER, "latency_us").predict(FRESH)
    measured = FRESH["latency_us_mean"]
    assert log_error(measured.to_numpy(), predicted["latency_us_mean"].to_numpy()) < 0.4
    assert measured.between(predicted["latency_us_mean_low"], predicted["latency_us_mean_high"]).mean() > 0.85


def test_auto_beats_the_forest_on_other_peoples_sweeps(reference):
    tables = sweeps.TABLES["The six tables"]
    found = pd.DataFrame(
        row for table in tables for row in sweeps.scores(table, 1, (sweeps.auto, sweeps.forest))
    )
    assert np.exp(np.log(found["auto"] / found["forest"]).mean()) < 0.45
    assert 0.85 < found["covered"].mean() < 0.95

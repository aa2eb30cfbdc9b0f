import numpy as np
import pandas as pd
import pytest
from plotly.graph_objects import Figure

import ddsq
from ddsq.api import charts
from ddsq.errors import InputError
from ddsq.report import analysis
from ddsq.search.tuning.record import save_tuning
from ddsq.spec.standard import LATENCY_US
from ddsq.store.datasets import add_results
from ddsq.store.records import save_campaign
from tests.report.pages import Page, report
from tests.search.simulation import SimulatedTune, campaign_of
from tests.support.advice import POOL, measure, true_p99


def stored_tune(store, **keys):
    campaign, tune = campaign_of(**keys), SimulatedTune()
    record = tune.run(campaign)
    rows = pd.DataFrame(tune.rows).drop(columns="failed").assign(testbed="local", shaping="none")
    add_results(store, "lidar", rows, campaign.declarations_by_workload)
    save_campaign(store, campaign, record.budget)
    save_tuning(store, "lidar", record)
    return record


def test_a_tune_opens_with_what_was_confirmed_and_its_gain(store, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "MOST_FITTED", 0)
    record = stored_tune(store)
    before, after = (test.results["latency_us_99"] for test in (record.baseline, record.tuned[0]))
    old, new = map(LATENCY_US.format, (before, after))
    page = report(tmp_path, "lidar")
    assert page.answer == (
        "Confirmed: cyclone with 2 changed settings meets p99 latency ≤ 100 ms. "
        f"Tuned, p99 latency is {new}, against {old} at the defaults: {before / after:.1f} times lower."
    )
    assert f"cyclone defaults tuned p99 latency {old} {new}" in page.words("tuning")
    assert "max_datagram_bytes default 1,472 B" in page.words("tuning")
    assert "In every test, datalen_bytes=300 KB, rate_hz=10 Hz." in page.words()
    assert "planned" not in page.words("health")

    defaults, tuned = charts.plot_defaults_and_tuned("lidar").data
    assert (defaults.y[-1], tuned.y[-1]) == pytest.approx((before, after), rel=1e-5)
    assert sum(len(trace.x) for trace in charts.plot_tuning("lidar").data[1:]) == len(record.history)

    ddsq.exclude("lidar", record.tuned[0].id, "the radio was off")
    assert "has since been excluded" in report(tmp_path, "lidar").words()


def test_a_tune_that_confirmed_nothing_says_so(store, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "MOST_FITTED", 0)
    stored_tune(store, require="p99<=25ms", sampling={"count": 8})
    page = report(tmp_path, "lidar")
    assert page.answer.startswith("Nothing was confirmed to meet p99 latency ≤ 25 ms")
    assert "nearest miss" in page.words("tuning")


def test_a_comparison_marks_the_region_that_regressed(store, tmp_path):
    frame = POOL[:40]
    measure(store, frame, "old", workload_version="1.0")
    slower = true_p99(frame) * np.where(frame["multicast"] & (frame["sub_count"] > 2), 2, 1)
    measure(store, frame, "new", workload_version="2.0", latency_us_99=slower)
    compared = ddsq.compare("old", "new", "p99>+10%", chart=tmp_path / "changes.html")
    page, region = Page(tmp_path / "changes.html"), compared.gates[-1]
    assert page.answer == compared.summary
    assert f"region 1: {region.region} {len(region.members)} {region.amount} regression" in page.words(
        "gates"
    )
    assert "1.0 2.0" in page.words("environment")
    marked = next(each for each in page.traces if each["name"] == "regressed: region 1")
    assert np.divide(marked["y"], marked["x"]) == pytest.approx([2] * len(region.members), rel=0.15)
    _, limit, _, risen = charts.plot_changes(compared).data
    assert (limit.x[0], risen.x[-1]) == pytest.approx((10, 100), rel=0.1)
    assert charts.plot_old_and_new(compared, "p99").data[-1].x == tuple(marked["x"])


def test_a_comparison_with_nothing_in_common_has_a_page(store, tmp_path):
    measure(store, POOL[:2], "old")
    measure(store, POOL[2:4], "new")
    ddsq.compare("old", "new", "p99>+10%", chart=tmp_path / "changes.html")
    assert Page(tmp_path / "changes.html").answer.startswith("Cannot tell")


def test_the_charts_are_figures_for_a_notebook(store):
    frame = POOL.assign(reliability=1, pub_count=1).drop_duplicates("datalen_bytes")[:20]
    measure(store, frame, measured_at=[f"2025-01-01T10:{minute:02}:00Z" for minute in range(20)])
    ddsq.train("lab", metrics=["latency_us"])
    effect = charts.plot_effect("lab", "sub_count", "mean")
    assert isinstance(effect, Figure)
    assert effect.layout.yaxis.title.text == "mean latency"
    assert {"predicted", "90% interval", "other tests"} <= {trace.name for trace in effect.data}
    assert charts.plot_influence("lab").layout.yaxis.ticktext[-1].strip() == "message size"

    rows = ddsq.load("lab")
    latency, throughput = (
        rows[column].to_numpy() for column in ("latency_us_99", "avg_throughput_mbps_mean")
    )
    beaten = ((latency[:, None] > latency) & (throughput[:, None] < throughput)).any(axis=1)
    front = charts.plot_tradeoff("lab", "p99", "avg_throughput_mbps_mean").data[-1]
    assert front.x == pytest.approx(np.sort(latency[~beaten]), rel=1e-5)

    assert len(charts.plot_coverage("lab", "datalen_bytes", "multicast").data[0].x) == len(frame)
    assert len(charts.plot_timeline("lab").data[0].x) == len(frame)
    held_out = charts.plot_accuracy("lab").data[-1]
    assert np.median(np.abs(np.log(np.divide(held_out.y, held_out.x)))) < 0.5
    with pytest.raises(InputError, match="pub_count is the same in every test"):
        charts.plot_effect("lab", "pub_count")
    with pytest.raises(InputError, match="not a tune"):
        charts.plot_tuning("lab")

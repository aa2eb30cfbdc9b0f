import json
import re

import pytest

import ddsq
from ddsq.campaign.file import Campaign
from ddsq.errors import StoreError
from ddsq.report import analysis, charts
from ddsq.store.campaigns import save_campaign, save_failure
from tests.support.browser import browser_page
from tests.support.output import run_of, simulated_table

MARKUP = "</script><img src=x onerror=alert(1)>"


def failing_campaign(store):
    save_campaign(store, Campaign(name="a", space={"pub_count": 1}), 40)
    save_failure(store, run_of(failure=MARKUP), b"")


def written(tmp_path, **options):
    """The page's words, and its figures."""
    page = ddsq.write_report("a", tmp_path / "a.html", **options).read_text().partition("</main>")[0]
    figures = list(map(json.loads, re.findall(r'application/json">(.*?)</script>', page)))
    return " ".join(re.sub(r"<[^>]+>", "", page).split()), figures


def test_every_section_is_drawn_in_a_browser_with_no_network(store, tmp_path, cli):
    ddsq.import_results(simulated_table(30).assign(testbed=MARKUP), "a")
    failing_campaign(store)
    cli("report", "a", "-o", tmp_path / "a.html")
    with browser_page(offline=True) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "a.html").as_uri())
        page.wait_for_selector("body.drawn", timeout=120_000)
        drawn = {"coverage": 3, "parameters": 12, "influence": 2, "predictions": 12}
        assert {name: page.locator(f"#{name} .js-plotly-plot").count() for name in drawn} == drawn
        assert "30 done, 1 failed and 9 not run" in page.inner_text("#health")
        assert MARKUP in page.inner_text("#health")
        assert MARKUP in page.inner_text("header")
        assert "depends most on data length" in page.inner_text("header")
        assert page.locator("#scores td.best").count() == 6
        page.select_option("select >> nth=0", "p99")
        page.wait_for_selector("#parameters >> text=Latency, p99 (ms) >> visible=true")
        assert requests == [page.url]


def test_too_little_data_still_shows_what_was_measured(tmp_path):
    table = simulated_table(3)
    ddsq.import_results(table.drop(columns=table.filter(like="mbps").columns), "a")
    words, figures = written(tmp_path)
    assert "No scores for latency: 3 measured configurations are too few" in words
    assert "No scores for throughput: it was not measured" in words
    assert figures[3]["data"][0]["y"] == pytest.approx(table["latency_us_mean"] / 1000, rel=1e-5)


def test_a_campaign_with_only_failures_has_a_report_and_an_unknown_name_none(store, tmp_path):
    with pytest.raises(StoreError, match="no dataset named a"):
        written(tmp_path)
    failing_campaign(store)
    assert "0 done, 1 failed and 39 not run" in written(tmp_path)[0]


def test_other_conditions_are_left_out_unless_asked_for(tmp_path):
    ddsq.import_results(simulated_table(3).assign(testbed=["lab", "attic", "lab"]), "a")
    assert "Tests2 of 2" in written(tmp_path)[0].replace("Tests ", "Tests")
    assert "1 of attic / perftest" in written(tmp_path)[0]
    assert "Testbed attic" in written(tmp_path, where={"testbed": "attic"})[0]
    assert "pooled here" in written(tmp_path, pool=True)[0]


def test_a_large_dataset_is_drawn_and_scored_from_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(charts, "MOST_DOTS", 20)
    monkeypatch.setattr(analysis, "MOST_VALIDATED", 15)
    ddsq.import_results(simulated_table(50).filter(regex="^(?!avg|total)"), "a")
    words, figures = written(tmp_path)
    dots = [
        len(trace["x"]) for figure in figures for trace in figure["data"] if trace.get("mode") == "markers"
    ]
    assert max(dots) == 20
    assert "a random sample of the configurations" in words

import math
import re
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import ddsq
from ddsq.campaign.campaign import Campaign
from ddsq.campaign.file import parse_campaign
from ddsq.queue.ledger.workers import CPU_QUEUE
from ddsq.queue.page.charts import series_chart
from ddsq.queue.page.choices import ViewRequest
from ddsq.queue.page.results import ResultsReader
from ddsq.queue.page.views import one_test, results_view
from ddsq.queue.producer import reopen
from ddsq.queue.stack import free_port
from ddsq.queue.status import State, Status
from ddsq.search.tuning.record import save_tuning
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.store.datasets import add_results
from ddsq.store.exclusions import add_exclusion
from ddsq.store.records import save_campaign, save_failure
from ddsq.store.run_results import add_run
from ddsq.store.store import FolderStore
from ddsq.workloads.base import Series
from tests.search import simulation
from tests.support.browser import browser_page
from tests.support.cluster import campaign_of
from tests.support.lab import private_network
from tests.support.needs import ROOT
from tests.support.output import packed_run, run_of
from tests.support.waiting import until

MARKUP = "<img src=x onerror=document.write('broken')>"
PATIENCE_MS = 60_000
RUNNING = Status("c", "lab", State.RUNNING, 0, 0, 0, 0, 0, 0)


def id_of(length):
    return f"1SEC_{length}B_1PUB_1SUB_REL_UC_0DUR_100LC.1"


def store_sweep(store, measured, failed):
    save_campaign(store, campaign_of([*measured, *failed], "sweep"), len(measured) + len(failed))
    for length in measured:
        add_run(store, packed_run(id_of(length), campaign="sweep"))
    for length in failed:
        fields = {"campaign": "sweep", "failure": f"sub_0 crashed: {MARKUP}"}
        save_failure(store, run_of(id_of(length), **fields), packed_run(id_of(length), {}, **fields))


def store_tune(store, tune, most):
    campaign = simulation.campaign_of()
    save_tuning(store, "lidar", tune.run(campaign, most))
    save_campaign(store, campaign, len(tune.rows))
    rows = pd.DataFrame(tune.rows).drop(columns="failed").assign(testbed="local", latency_count=100)
    add_results(store, "lidar", rows, campaign.declarations_by_workload)
    return tune.record


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


@pytest.fixture
def own_network():
    """Flower speaks TLS only beyond loopback, and must not listen there on the machine's own network."""
    with private_network():
        yield


def test_results_arrive_behind_tls_and_the_login_from_a_store_that_flower_lacks(
    own_network, cluster, tmp_path
):
    subprocess.run([ROOT / "workers/make-secrets"], cwd=tmp_path, check=True, capture_output=True)
    secrets = dict(line.split("=", 1) for line in (tmp_path / ".env").read_text().splitlines())
    login = dict(zip(("username", "password"), secrets["DDSQ_FLOWER_LOGIN"].split(":"), strict=True))
    tune, port = simulation.SimulatedTune(), free_port()
    cluster.start_cpu()
    listening = ("--address", "0.0.0.0", "--port", port)
    cluster.start_ddsq("flower", "flower", *listening, DDSQ_DATA=tmp_path / "none", **secrets)
    store_sweep(cluster.store, [100, 2000, 64000], range(1000, 1012))
    store_tune(cluster.store, tune, 2)
    for name in ("sweep", "lidar"):
        reopen(cluster.ledger, cluster.store, name)
    until(lambda: "Flower:" in cluster.log("flower") and cluster.ledger.workers.count(CPU_QUEUE))
    site, test = f"https://127.0.0.1:{port}/campaigns", f"/sweep/tests/{id_of(100)}"
    trusting = ssl.create_default_context(cafile=tmp_path / "client/redis.crt")
    for path in ("", "/sweep", "/sweep/report.html", "/sweep/table.csv", test, f"{test}/profile"):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(site + path, context=trusting)

    with browser_page(http_credentials=login, ignore_https_errors=True, has_touch=True) as page:
        page.set_default_timeout(PATIENCE_MS)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(site)
        sweep, lidar = (page.locator(f"[data-campaign={name}]") for name in ("sweep", "lidar"))
        expect(sweep.locator("circle")).to_have_count(15, timeout=PATIENCE_MS)
        expect(lidar).to_contain_text("Best so far: cyclone", timeout=PATIENCE_MS)
        for text in (MARKUP, "And 2 more", "under saturation"):
            expect(sweep).to_contain_text(text)
        assert "under saturation" not in lidar.inner_text()

        sweep.locator("summary", has_text="Latest tests").click()
        sweep.locator("li .lines").first.select_text()
        scrolled = page.evaluate("scrollY")
        add_run(cluster.store, packed_run(id_of(300), campaign="sweep"))
        expect(sweep.locator("circle")).to_have_count(16, timeout=PATIENCE_MS)
        assert page.evaluate("getSelection().toString()") == f"sub_0 crashed: {MARKUP}"
        assert page.evaluate("scrollY") == scrolled > 0
        expect(sweep.locator("table.tests")).to_be_hidden()

        record = store_tune(cluster.store, tune, 200)
        expect(lidar).to_contain_text("Confirmed: cyclone with 2 changes", timeout=PATIENCE_MS)
        expect(lidar.locator("circle")).to_have_count(len(record.history))
        with page.expect_download() as profile:
            lidar.get_by_role("link", name="Profile").click()
        with zipfile.ZipFile(profile.value.path()) as files:
            assert b"<MaxMessageSize>1472" in files.read("cyclonedds.xml")
        with page.expect_download() as table:
            sweep.get_by_role("link", name="Table").click()
        assert sorted(pd.read_csv(table.value.path())["datalen_bytes"]) == [100, 300, 2000, 64000]

        page.set_viewport_size({"width": 360, "height": 700})
        assert not overflows(page)
        page.goto(f"{site}/sweep")
        page.select_option("[name=outcome]", "done")
        expect(page.locator("table.tests tbody tr")).to_have_count(4, timeout=PATIENCE_MS)
        assert not overflows(page)
        dot = page.locator(f"circle[data-key='{id_of(64000)}']")
        dot.tap()
        expect(page.locator(".readout")).to_have_text(re.compile(r"p99 latency \d+ µs: message size 64 KB"))
        page.locator(".readout a").tap()
        expect(page.locator("figcaption").first).to_have_text("latency", timeout=PATIENCE_MS)
        assert page.locator("figure").first.locator("circle title").last.text_content() == (
            "latency 580 µs at sample 10"
        )
        assert not overflows(page)
        swipe_up(page, page.locator(".plot").first.bounding_box())
        until(lambda: page.evaluate("scrollY") > 0)

        assert page.goto(f"{site}/sweep/tests/{id_of(1000)}").ok
        expect(page.locator(".alert-danger")).to_have_text(f"sub_0 crashed: {MARKUP}")
        for path in ("/nothing", "/sweep/tests/nothing", "/nothing/table.csv"):
            assert page.goto(site + path).status == 404
        assert all(url.startswith((f"https://127.0.0.1:{port}/", "data:")) for url in asked)
        report = page.request.get(f"{site}/sweep/report.html", timeout=4 * PATIENCE_MS)
        assert report.ok, report.text()
        assert "sweep" in re.search("<title>(.*?)</title>", report.text())[1]
    assert not (tmp_path / "none/datasets").exists()


def swipe_up(page, box):
    touch, x, y = (
        page.context.new_cdp_session(page),
        box["x"] + box["width"] / 2,
        box["y"] + box["height"] / 2,
    )
    for kind, rise in (("touchStart", 0), ("touchMove", 40), ("touchMove", 80), ("touchMove", 120)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_an_open_page_shows_the_end_although_flower_ends_with_the_command(tmp_path):
    file = tmp_path / "c.toml"
    file.write_text('name = "c"\nduration_sec = 600\n[space]\nrate_hz = 10\n')
    command = [sys.executable, "-m", "ddsq", "submit", file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as submit, browser_page() as page:
        try:
            address = next(line for line in submit.stdout if line.startswith("Flower:")).split()[-1]
            page.goto(address, timeout=PATIENCE_MS)
            expect(page.locator("[data-state]")).to_have_text("running", timeout=PATIENCE_MS)
            ddsq.cancel("c")
            submit.wait(60)
        finally:
            submit.terminate()
        with page.expect_event("requestfailed"):
            pass
        expect(page.locator("[data-state]")).to_have_text("cancelled")
        expect(page.locator("#closed")).to_contain_text("run ddsq flower")
        expect(page.locator("#stale")).to_be_hidden()


class CountingStore(FolderStore):
    reads = 0

    def read(self, path):
        self.reads += 1
        return super().read(path)


def test_a_refresh_reads_only_what_is_new(tmp_path):
    store, reader = CountingStore(tmp_path / "counted"), ResultsReader()
    store_sweep(store, [100, 200, 300], [400, 500])
    campaign = campaign_of([100], "sweep")
    first, store.reads = reader.read(store, campaign, RUNNING), 0
    assert reader.read(store, campaign, RUNNING) is first
    assert store.reads == 0

    add_run(store, packed_run(id_of(400), campaign="sweep"))  # a retry that worked
    store.reads = 0
    results = reader.read(store, campaign, RUNNING)
    assert store.reads == 1
    assert results.outcomes.value_counts().to_dict() == {"done": 4, "failed": 1}


def test_a_large_campaign_of_topics_is_shown_in_part_and_never_is_a_word(store):
    topics = {"lidar": {"rate_hz": [10, 20], "require": "p99<=50ms"}, "imu": {"rate_hz": 100}}
    campaign, count = parse_campaign({"name": "c", "topics": topics}), 5000
    frame = pd.DataFrame(
        {
            "result_id": [f"t{number}" for number in range(count)],
            "lidar.rate_hz": [10, 20] * (count // 2),
            "imu.rate_hz": 100,
            "lidar.latency_us_99": [*[20_000] * (count - 4), 20_000, 74_500, math.inf, math.nan],
            "lidar.delivered_percentage": [*[100] * (count - 2), 90, 0],
        }
    )
    add_results(store, "c", frame, campaign.declarations_by_workload)
    add_exclusion(store, "c", [f"t{count - 4}"], "a backup ran")
    results = ResultsReader().read(store, campaign, RUNNING)
    view = results_view(results, ViewRequest())

    assert [(test.outcome, test.values[0], test.remark) for test in view.listing.tests] == [
        ("missed", "-", ""),
        ("missed", "never", ""),
        ("missed", "74.5 ms", ""),
        ("excluded", "20 ms", "a backup ran"),
        ("met", "20 ms", ""),
    ]
    chart = view.chart
    assert len(chart.dots) <= 500
    assert "of 4,999 tests" in chart.caption
    assert {dot.x for dot in chart.dots[:100]} == {place for place, _ in chart.x.ticks}
    assert chart.off_scale == ["never", "no value"]
    assert chart.dots[-2].label.startswith("p99 lidar latency never (missed): lidar ")
    assert chart.dots[-4].y < chart.bounds[0][0] < chart.dots[-3].y < 100 < chart.dots[-2].y
    assert not view.saturation
    last_page = results_view(results, ViewRequest(x="nothing", y="nothing", page=10**6, size=50)).listing
    assert (last_page.page, last_page.tests[-1].id) == (100, "t0")
    assert ("p99 lidar latency", "never") in one_test(store, results, f"t{count - 2}").results


def test_a_long_series_keeps_its_spike():
    values = np.full(100_000, 200.0)
    values[[31_337, 60_000, 70_000]] = 90_000, math.inf, math.nan
    labels = [dot.label for dot in series_chart(Series("latency", "us", None, values)).dots]
    assert len(labels) <= 500
    assert {"latency 90 ms at sample 31,338", "latency never at sample 60,001"} <= set(labels)


def test_a_program_of_ones_own_is_shown_by_what_it_declares(store):
    codec = Parameter(name="codec", type="category", choices=["a<b", "raw"], default="raw")
    declared = Declarations(parameters=(codec,), metrics=(Metric(name="frames", unit="Hz"),))
    space = {"codec": ["a<b", "raw"]}
    campaign = Campaign(name="c", workload="camera", declared={"camera": declared}, space=space)
    frame = pd.DataFrame({"result_id": ["one", "two"], "codec": space["codec"], "frames": [30, 2500]})
    add_results(store, "c", frame, campaign.declarations_by_workload)
    results = ResultsReader().read(store, campaign, RUNNING)
    view = results_view(results, ViewRequest())
    assert [dot.label for dot in view.chart.dots] == ["frames 30 Hz: codec a<b", "frames 2.5 kHz: codec raw"]
    assert [label for _, label in view.chart.x.ticks] == space["codec"]
    assert not view.saturation
    assert not one_test(store, results, "one").has_profile


def test_a_campaign_in_which_every_test_failed_lists_them(store):
    store_sweep(store, [], [100, 200])
    results = ResultsReader().read(store, campaign_of([100, 200], "sweep"), RUNNING)
    view = results_view(results, ViewRequest(find="CRASHED"))
    assert view.chart is None
    assert [test.outcome for test in view.listing.tests] == ["failed", "failed"]

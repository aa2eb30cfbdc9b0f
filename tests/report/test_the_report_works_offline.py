"""One report, read in a real browser with no network."""

import shlex

import pandas as pd
import pytest

import ddsq
from ddsq.spec.standard import LATENCY_US
from tests.report.pages import MARKUP, report
from tests.support.advice import POOL, measure
from tests.support.browser import browser_page
from tests.support.output import simulated_table

CHOSEN = {
    "datalen_bytes": 32_000,
    "pub_count": 5,
    "sub_count": 10,
    "reliability": 1,
    "multicast": 0,
    "durability": 0,
}
TESTS = 40


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The page, which is written before any model is trained, and then what `predict` says."""
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DDSQ_DATA", str(folder / "store"))
        patch.delenv("DDSQ_REDIS_URL", raising=False)
        table = simulated_table(TESTS).filter(regex="^(?!avg|total)")
        table = table.assign(reliability=1, durability=0, testbed=MARKUP)
        table.loc[0, list(CHOSEN)] = list(CHOSEN.values())
        ddsq.import_results(table, "a")
        page = report(folder)
        ddsq.train("a")
        explorer = page.data("predictions")
        start = {
            each["name"]: shlex.split(each["flags"][code])[1]
            for each, code in zip(explorer["parameters"], explorer["start"], strict=True)
        }
        swept = [start | {"sub_count": str(count)} for count in range(1, 12)]
        return page, ddsq.predict("a", [CHOSEN]).iloc[0], pd.concat(ddsq.predict("a", each) for each in swept)


def said(prediction):
    return [LATENCY_US.format(prediction[f"latency_us_99{end}"]) for end in ("", "_low", "_high")]


def opened(page, written):
    page.goto(written[0].path.as_uri())
    page.wait_for_selector("body.drawn", timeout=120_000)


def point_at(page, chart, trace, x):
    """Moves the mouse to the named trace's point at `x`, and returns the label that appears."""
    chart.scroll_into_view_if_needed()
    place = chart.evaluate(
        """(chart, [name, x]) => {
            const trace = chart.data.find((each) => each.name === name), box = chart.getBoundingClientRect();
            const { xaxis, yaxis } = chart._fullLayout, y = trace.y[trace.x.indexOf(x)];
            return [box.x + xaxis._offset + xaxis.d2p(x), box.y + yaxis._offset + yaxis.d2p(y)];
        }""",
        [trace, x],
    )
    page.mouse.move(*place)
    label = chart.locator(".hovertext")
    label.wait_for()
    return label.text_content()


def test_a_reader_predicts_points_searches_and_sorts(written):
    with browser_page(offline=True) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        opened(page, written)
        assert "It depends most on message size" in page.inner_text("#answer")
        assert MARKUP in page.inner_text("header")

        for name, text in (
            ("datalen_bytes", "32 KB"),
            ("pub_count", "5"),
            ("sub_count", "10"),
            ("multicast", "unicast"),
        ):
            page.select_option(f"#predict [name={name}]", label=text)
        cells = page.locator("[data-column=latency_us_99] td").all_inner_texts()
        value, low, high = said(written[1])
        assert cells[1:3] == [value, f"{low} to {high}"]
        assert cells[3].endswith("(1 test)")
        assert "--datalen-bytes 32000 --pub-count 5 --sub-count 10" in page.inner_text(".command")

        chart = page.locator("#parameters .js-plotly-plot", has_text="subscribers")
        value, low, high = said(written[2].iloc[6])
        label = point_at(page, chart, "predicted", 7)
        assert f"Predicted p99 latency: {value}90% interval: {low} to {high}" in label
        assert "subscribers: 7" in label

        page.select_option("#parameters select", "mean latency")
        page.wait_for_selector("#parameters .ytitle >> text=mean latency >> visible=true")

        rows = page.locator("#tests tbody tr")
        page.click("#tests .more")
        assert rows.count() == TESTS
        page.click("#tests th >> text=publishers")
        page.click("#tests th >> text=publishers")
        counts = [int(text) for text in rows.locator("td:nth-child(4)").all_inner_texts()]
        assert counts == sorted(counts, reverse=True)
        assert counts[0] >= 10
        page.fill("#tests input", "pub_count=1")
        assert rows.count() == counts.count(1)
        page.fill("#tests input", "32 KB")
        assert rows.count() == 1
        assert page.inner_text("#tests output") == f"1 of {TESTS}"
        assert requests == [page.url]


def test_a_phone_scrolls_over_charts_and_has_a_dark_theme(written):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
    with browser_page(offline=True, color_scheme="dark", **phone) as page:
        opened(page, written)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator(".modebar-btn").count() == 0

        def brightness(selector, style):
            colour = page.locator(selector).first.evaluate(f"(each) => getComputedStyle(each).{style}")
            return int(colour.removeprefix("rgb(").split(",")[0])

        assert brightness("body", "backgroundColor") < 50
        assert brightness(".xtick text", "fill") > 200

        chart = page.locator("#parameters .js-plotly-plot").first
        chart.evaluate("(chart) => chart.scrollIntoView({block: 'center'})")
        state = "(chart) => [scrollY, chart._fullLayout.yaxis.range]"
        top, shown = chart.evaluate(state)
        touch = page.context.new_cdp_session(page)
        for kind, y in (("touchStart", 420), *(("touchMove", y) for y in range(400, 280, -20))):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 220, "y": y}]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function(f"scrollY > {top + 50}")
        assert chart.evaluate(state)[1] == shown


def test_every_point_of_every_chart_has_a_label(written):
    traces = written[0].traces
    assert {"predicted", "90% interval", "other tests", "tests", "measured"} <= {
        each.get("name") for each in traces
    }
    for trace in traces:
        if trace.get("name") != "exact":
            assert len(trace["customdata"]) == len(trace["hovertext"]) == len(trace["x"])
    line = next(each for each in traces if each.get("name") == "predicted" and max(each["x"]) > 10_000)
    explorer = written[0].data("predictions")
    assert int(explorer["parameters"][0]["flags"][explorer["start"][0]].split()[1]) in line["x"]
    measured = next(each for each in traces if each.get("name") == "other tests")
    assert measured["customdata"][0] == f"Measured p99 latency: {LATENCY_US.format(measured['y'][0])}"
    assert "under saturation" in measured["hovertext"][0]


def test_a_current_model_is_used_whatever_its_kind_and_a_stale_one_is_not(store, tmp_path):
    only_latency = dict.fromkeys(
        ["avg_throughput_mbps_mean", "avg_lost_samples_percentage_max", "avg_lost_samples_percentage_mean"]
    )
    measure(store, POOL[:8], "a", **only_latency)
    ddsq.train("a", "linear")

    def agrees():
        explorer = report(tmp_path).data("predictions")
        asked = {
            each["name"]: shlex.split(each["flags"][codes[0]])[1]
            for each, codes in zip(explorer["parameters"], explorer["chosen"], strict=True)
        }
        shown = [explorer["results"][0][key] for key in ("value", "low", "high")]
        return [each["texts"][each["codes"][0]] for each in shown] == said(ddsq.predict("a", asked).iloc[0])

    assert agrees()
    measure(store, POOL[8:9], "a", **only_latency)
    assert not agrees()

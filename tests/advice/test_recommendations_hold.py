import json
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ddsq
from ddsq.cli.main import app
from ddsq.errors import InputError
from ddsq.models.saved import load_model
from ddsq.store.records import save_campaign
from tests.support.advice import POOL, campaign_of, frame_of, measure, set_of, true_p99

MEASURED, UNSEEN = POOL[:100], POOL[100:900]
DEADLINE = "latency_us_99<=20ms"


@pytest.fixture
def lab(store, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # train in this process
    measure(store, MEASURED)
    return store


def test_what_is_recommended_meets_the_requirement_and_little_is_missed(lab):
    found = ddsq.recommend("lab", [DEADLINE], UNSEEN)
    meet = set_of(UNSEEN[true_p99(UNSEEN) <= 20_000])
    assert len(set_of(found) & meet) >= max(0.98 * len(found), 0.9 * len(meet))
    assert found["chance"].is_monotonic_decreasing
    assert (found["latency_us_99_low"] < found["latency_us_99_high"]).all()
    assert len(ddsq.recommend("lab", [DEADLINE], UNSEEN, chance=0.99)) < len(found)


def test_a_window_takes_both_of_its_bounds(lab):
    found = ddsq.recommend("lab", [DEADLINE, "latency_us_99>=5ms"], UNSEEN)
    assert len(found) > 100
    assert true_p99(found).between(4_500, 22_000).all()


def test_no_loss_at_all_can_be_required(lab):
    found = ddsq.recommend("lab", ["avg_lost_samples_percentage_max<=0"], UNSEEN)
    assert set_of(found) == set_of(UNSEEN[UNSEEN["reliability"] == 1])


def test_the_most_subscribers_that_meet_a_deadline_come_first(lab):
    fixed = ["datalen_bytes=1KB", "pub_count=3", "multicast=unicast"]
    found = ddsq.recommend("lab", [DEADLINE, *fixed], maximise="sub_count")
    assert found.iloc[0][["datalen_bytes", "pub_count", "sub_count"]].tolist() == [1000, 3, 6]
    assert found["sub_count"].is_monotonic_decreasing
    assert ddsq.recommend("lab", fixed, minimise="p99")["latency_us_99"].is_monotonic_increasing


def test_measurements_overrule_predictions_and_come_first(lab):
    slow, fast, flaky, unseen = [(length, 2, 2, 1, 1, 0) for length in (201, 30_001, 301, 401)]
    measure(lab, frame_of([slow, fast, flaky, flaky]), latency_us_99=[90_000, 19_000, 1_000, 90_000])
    found = ddsq.recommend("lab", [DEADLINE], frame_of([unseen, slow, fast, flaky, unseen]), chance=0.6)
    assert found[["datalen_bytes", "basis", "runs"]].to_numpy().tolist() == [
        [30_001, "measured", 1],
        [401, "predicted", 0],
    ]
    assert found["latency_us_99"][0] == 19_000


def test_extrapolation_is_left_out_unless_asked_for(lab):
    require = ["latency_us_99<=1s", "sub_count=20", "datalen_bytes=200"]
    refused = ddsq.recommend("lab", require)
    assert refused.empty
    assert "--extrapolate" in refused.attrs["notes"][-1]
    assert set(ddsq.recommend("lab", require, extrapolate=True)["extrapolated"]) == {True}


def test_the_search_keeps_to_the_campaign_and_skips_what_cannot_run(lab):
    space = {"datalen_bytes": {"min": 1250, "max": 1279}, "sub_count": [1, 4], "multicast": [0, 1]}
    save_campaign(lab, campaign_of(**space), 0)
    measure(lab, frame_of([(1250, 1, 1, 1, 0, 0)]), works=False)
    found = ddsq.recommend("lab", ["latency_us_99<=1s"], chance=0.2).query("basis == 'predicted'")
    assert set(found["datalen_bytes"]) == set(range(1250, 1280)) - set(range(1258, 1269))
    assert set(found["sub_count"]) == {1, 4}
    assert (1250, 1, 1, 1, 0, 0) not in set_of(found)


def test_an_empty_answer_names_what_blocks_and_the_nearest_misses(lab):
    easy, fast = "latency_us_mean<=10s", "avg_throughput_mbps_mean>=80Mbps"

    def blockers(*require):
        found = ddsq.recommend("lab", require, UNSEEN)
        assert found.empty
        return [each["requirement"] for each in found.attrs["blocking"]], found.attrs["nearest"]

    blocking, nearest = blockers(easy, "latency_us_99<=100us")
    assert blocking == ["latency_us_99<=100us"]
    assert true_p99(pd.DataFrame(nearest)).max() < true_p99(UNSEEN).quantile(0.05)
    assert blockers(easy, fast, "latency_us_99<=1ms")[0] == [fast, "latency_us_99<=1ms"]


def test_a_model_is_trained_when_missing_or_stale_and_only_then(lab):
    def notes():
        return ddsq.recommend("lab", [DEADLINE], UNSEEN).attrs["notes"]

    assert notes() == ["trained the model of latency_us on 100 results"]
    assert notes() == []
    measure(lab, UNSEEN[:1])
    assert notes() == ["trained the model of latency_us on 101 results"]


def test_testbeds_are_not_pooled_and_asking_about_one_keeps_the_saved_model(lab):
    measure(lab, MEASURED[:30], testbed="slow", latency_us_99=1e6 + true_p99(MEASURED[:30]))
    with pytest.raises(InputError, match="--where"):
        ddsq.recommend("lab", [DEADLINE], UNSEEN)
    ddsq.train("lab", metrics=["latency_us"], where={"testbed": "local"})
    assert ddsq.recommend("lab", [DEADLINE], UNSEEN, where={"testbed": "slow"}).empty
    assert load_model(lab, "lab", "latency_us").record["where"] == {"testbed": "local"}
    assert len(ddsq.recommend("lab", [DEADLINE], UNSEEN)) > 100


def test_too_few_results_for_a_model_still_give_the_measured_ones(store):
    measure(store, MEASURED[:3])
    found = ddsq.recommend("lab", [DEADLINE])
    assert set_of(found) == set_of(MEASURED[:3][true_p99(MEASURED[:3]) <= 20_000]) != set()
    with pytest.raises(InputError, match="no trusted measurement of latency_us_50"):
        ddsq.recommend("lab", ["p50<=1s"])


def test_the_command_writes_all_that_qualify_and_the_profiles_of_the_best(lab, cli, tmp_path):
    expected = ddsq.recommend("lab", [DEADLINE, "reliability=0"], UNSEEN)
    UNSEEN.to_csv(tmp_path / "in.csv", index=False)
    asked = ("recommend", "lab", "--candidates", "in.csv", "-o", "out.csv", "--require")
    done = cli(*asked, DEADLINE, "--reliability", "best_effort", "--profiles", "qos", cwd=tmp_path)
    assert f"{len(expected)} of the" in done.stdout
    assert pd.read_csv(tmp_path / "out.csv").iloc[:, :6].equals(expected.iloc[:, :6])
    written = {path.name: path.read_text() for path in (tmp_path / "qos").iterdir()}
    assert "BEST_EFFORT" in "".join(written.values())
    assert not {"fastdds.xml", "cyclonedds.xml"} & written.keys()
    assert all(text in done.stdout for text in ("under saturation", "loss", "samples"))

    done = cli(*asked, "p99<=1us", cwd=tmp_path)
    assert "Blocked by latency_us_99<=1us" in done.stdout
    assert pd.read_csv(tmp_path / "out.csv").empty


def test_picks_that_miss_or_fail_on_the_testbed_are_shown_and_dropped(lab, monkeypatch, tmp_path):
    def confirm(name, picks, progress):
        return picks.assign(latency_us_99=[25_000, np.nan, 700])

    monkeypatch.setitem(sys.modules, "ddsq.api.confirmation", SimpleNamespace(confirm=confirm))
    before = ddsq.recommend("lab", [DEADLINE, "datalen_bytes=150"])
    command = ["recommend", "lab", "--require", DEADLINE, "--datalen-bytes", "150", "--confirm"]
    shown = CliRunner().invoke(app, [*command, "-o", str(tmp_path / "out.parquet")]).stdout
    assert all(text in shown for text in ("25 ms, MISSED", "no result", "700 µs, held", "1 of 3 confirmed"))
    assert set_of(pd.read_parquet(tmp_path / "out.parquet")) == set_of(before[2:])
    printed = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert [row["held"] for row in printed["confirmation"]] == [False, False, True]


def test_confirming_exits_with_3_when_nothing_held_and_calls_a_measurement_one(lab, monkeypatch):
    def confirm(name, picks, progress):
        return picks.assign(latency_us_99=[98_000, 700], latency_samples=[900, 3])

    monkeypatch.setitem(sys.modules, "ddsq.api.confirmation", SimpleNamespace(confirm=confirm))
    done = CliRunner().invoke(app, ["recommend", "lab", "--require", DEADLINE, "--confirm", "--top", "2"])
    assert done.exit_code == 3
    assert all(
        text in done.stdout for text in ("measured earlier", "UNPROVEN on 3 samples", "0 of 2 confirmed")
    )


def test_a_misspelt_flag_is_wrong_usage(lab):
    done = CliRunner().invoke(app, ["recommend", "--sub-cont", "3", "lab", "--require", DEADLINE])
    assert done.exit_code == 2
    assert "did you mean sub_count" in done.stderr

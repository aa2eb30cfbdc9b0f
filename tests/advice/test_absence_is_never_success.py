import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ddsq
from ddsq.campaign.file import parse_campaign
from ddsq.cli.main import app
from ddsq.store.datasets import add_results
from tests.support.advice import POOL, frame_of, measure

MEASURED, UNSEEN = POOL[:120], POOL[120:900]
EASY = "p99<=10s"


@pytest.fixture(autouse=True)
def train_in_this_process(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def shown(*arguments):
    return CliRunner().invoke(app, ["recommend", "lab", *arguments], catch_exceptions=False).stdout


def is_crowded(frame):
    return (frame["multicast"] == 1) & (frame["sub_count"] >= 4)


@pytest.mark.parametrize(
    "trouble",
    [{"works": False}, {"latency_us_99": np.nan}, {"latency_samples": 3}],
    ids=lambda each: str(*each),
)
def test_nothing_is_picked_where_the_tests_proved_nothing(store, trouble):
    measure(store, MEASURED[~is_crowded(MEASURED)], latency_samples=5000)
    measure(store, MEASURED[is_crowded(MEASURED)], **trouble)
    found = ddsq.recommend("lab", [EASY], POOL[:900], extrapolate=True)
    assert not is_crowded(found).any()
    assert len(found) > 0.8 * (~is_crowded(POOL[:900])).sum()


def test_a_run_with_no_latency_does_not_meet_a_latency_bound(store):
    measure(store, frame_of([(100, 1, 1, 1, 0, 0)] * 3), latency_us_99=[1000, None, None])
    assert ddsq.recommend("lab", [EASY]).empty
    assert "met in 1 of 3 runs" in shown("--require", EASY)


def test_short_runs_prove_a_percentile_only_together(store):
    alone, together = (100, 1, 1, 1, 0, 0), (200, 1, 1, 1, 0, 0)
    measure(store, frame_of([alone, together, together, together]), latency_samples=40)
    found = ddsq.recommend("lab", [EASY])
    assert found[["datalen_bytes", "samples"]].to_numpy().tolist() == [[200, 120]]
    assert "too few samples to prove anything: p99 latency needs 100" in " ".join(found.attrs["notes"])


def test_a_pick_shows_its_loss_its_samples_and_that_it_saturates(store):
    measure(
        store, frame_of([(100, 1, 1, 0, 0, 0)]), avg_lost_samples_percentage_mean=61, latency_samples=1234
    )
    assert all(text in shown("--require", EASY) for text in ("61%", "1,234", "under saturation"))


def test_the_edge_of_the_data_is_not_given_as_the_answer(store):
    measure(store, MEASURED)
    fixed = ["--datalen-bytes", "1000", "--pub-count", "3", "--multicast", "0", "--maximise", "sub_count"]
    assert "at least 12" in shown("--require", EASY, *fixed)
    assert "at least" not in shown("--require", "p99<=20ms", *fixed)


def test_an_unmeasured_corner_is_not_picked(store):
    some = POOL[:400]
    measure(store, some[(some["pub_count"] <= 2) | (some["sub_count"] <= 2)])
    corner = frame_of([(1000, 6, 12, 1, 0, 0)])
    assert ddsq.recommend("lab", [EASY], corner).empty
    assert ddsq.recommend("lab", [EASY], corner, extrapolate=True)["extrapolated"].tolist() == [True]


def test_the_survivors_mean_does_not_flatter_a_setting_that_loses_messages(store):
    campaign = parse_campaign({"name": "lab", "space": {"rate_hz": 10, "heartbeat_ms": [10, 100]}})
    rows = pd.DataFrame(
        {
            "result_id": ["a", "b"],
            "workload": "cyclone",
            "rate_hz": 10,
            "heartbeat_ms": [10, 100],
            "latency_us_mean": [20_000, 40_000],
            "delivered_percentage": [8, 100],
        }
    )
    add_results(store, "lab", rows, campaign.declarations_by_workload)
    assert ddsq.recommend("lab", minimise="latency_us_mean")["heartbeat_ms"].tolist() == [100]
    lenient = ddsq.recommend("lab", ["delivered>=5%"], minimise="latency_us_mean")
    assert lenient[["heartbeat_ms", "loss_percent"]].to_numpy().tolist() == [[10, 92], [100, 0]]
    assert not lenient["under_saturation"].any()

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import ddsq
from ddsq.advice.pareto import front
from ddsq.cli.main import app
from ddsq.errors import InputError
from ddsq.store.records import save_campaign
from tests.support.advice import POOL, campaign_of, measure


@pytest.fixture(autouse=True)
def lab(store, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # train in this process
    measure(store, POOL[:100])


def test_each_choice_of_settings_gets_its_most_subscribers():
    require = ["p99<=20ms", "datalen_bytes=1KB", "pub_count=3", "reliability=reliable"]
    found = ddsq.capacity("lab", "sub_count", require)
    assert found[["multicast", "sub_count", "at_least"]].to_numpy().tolist() == [[1, 12, True], [0, 6, False]]
    flags = [f"--require={each}" for each in require]
    assert "at least 12" in CliRunner().invoke(app, ["capacity", "lab", "subscribers", *flags]).stdout
    assert ddsq.capacity("lab", "sub_count", "p99<=1us").attrs["blocking"]
    with pytest.raises(InputError, match="is a result"):
        ddsq.capacity("lab", "p99", require)


def test_capacity_lies_between_the_values_that_a_campaign_lists(store):
    save_campaign(
        store,
        campaign_of(
            datalen_bytes="1KB",
            pub_count=3,
            sub_count=[1, 4, 12],
            multicast=0,
            reliability=[0, 1],
            durability=[0, 1, 2, 3],
        ),
        24,
    )
    require = [
        "p99<=20ms",
        "datalen_bytes=1KB",
        "pub_count=3",
        "reliability=1",
        "multicast=0",
        "durability=0",
    ]
    assert ddsq.capacity("lab", "sub_count", require)["sub_count"].tolist() == [6]
    with pytest.raises(InputError, match="only rate_hz=saturating is known"):
        ddsq.capacity("lab", "rate_hz", require)


def test_a_combination_that_a_table_rules_out_is_not_recommended():
    rows = [
        (*np.eye(3, dtype=int)[mode], size, (3 + mode) * size) for mode in range(3) for size in range(1, 7)
    ]
    table = pd.DataFrame(rows, columns=["fast", "fair", "slow", "size", "delay"])
    ddsq.import_results(table, "modes", parameters=list(table.columns[:4]), metrics=["delay"])
    found = ddsq.recommend("modes", minimise="delay")
    assert len(found) and (found["fast"] + found["fair"] + found["slow"] == 1).all()
    with pytest.raises(InputError, match="no unit is declared for delay"):
        ddsq.recommend("modes", "delay<=5ms")


def test_the_front_trades_latency_for_throughput():
    found = ddsq.tradeoff("lab", minimise="p99", maximise="avg_throughput_mbps_mean")
    assert len(found) > 10
    assert found["latency_us_99"].is_monotonic_increasing
    assert found["avg_throughput_mbps_mean"].is_monotonic_increasing
    assert (found["pub_count"] == 1).mean() > 0.8
    command = ["tradeoff", "lab", "--minimise", "p99", "--maximise", "avg_throughput_mbps_mean", "--top", "3"]
    assert re.search(rf"\n *{len(found)} ", CliRunner().invoke(app, command).stdout)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=20))
def test_the_front_is_what_nothing_beats(points):
    unbeaten = {a for a in points if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in points)}
    first, second = np.array(points, float).reshape(-1, 2).T
    assert [points[each] for each in front(first, second)] == sorted(unbeaten)

import re
import shlex

import numpy as np
import pytest

import ddsq
from ddsq.cli.options import parse_where
from ddsq.errors import InputError
from ddsq.store.selection import select
from tests.store.samples import DROPS, SPEED, add, declared


@pytest.mark.parametrize(
    ("versions", "newest"),
    [
        (["2.10.0", "2.9.1"], "2.10.0"),
        (["3.0", "3.0rc1", "v2.6"], "3.0"),
        (["4.2 (Connext 7.3)", "4.2 (Connext 6.1)"], "4.2 (Connext 7.3)"),
        (["f00ba4", "0c1d2e"], "0c1d2e"),
        (["1.0", None], "1.0"),
    ],
)
def test_the_version_is_an_input_whose_default_is_the_newest(store, versions, newest):
    add(store, range(len(versions)), workload_version=versions)
    declarations, rows = select(store, "a")
    assert declarations.defaults()["workload_version"] == newest
    assert rows["workload_version"].nunique() == len(versions)
    assert "workload_version" not in select(store, "a", {"workload_version": newest}).declarations.names


def test_predictions_describe_the_newest_version_unless_asked(store):
    lengths = np.geomspace(100, 10_000, 12).round()
    for version, factor in (("2.0", 10), ("1.9", 1)):
        ids = [f"{version}-{length}" for length in lengths]
        add(store, ids, datalen_bytes=lengths, speed=factor * lengths, workload_version=version)
    ddsq.train("a", "linear")
    asked = [{"datalen_bytes": 1000}, {"datalen_bytes": 1000, "workload_version": "1.9"}]
    newest, older = (ddsq.predict("a", each)["speed"].item() for each in asked)
    assert newest > 3 * older
    ddsq.exclude("a", reason="a bad build", where={"workload_version": "2.0"})
    assert any("train" in note for note in ddsq.predict("a", asked[1]).attrs["notes"])


def test_each_workload_has_its_own_newest_version(store):
    add(store, [1, 2], declared("cyclone"), workload_version=["0.10.5 (participant 2)", "11.0.1"])
    add(store, [3], declared("fastdds"), workload_version="2.9.1")
    declarations = select(store, "a").declarations
    assert declarations.defaults("cyclone")["workload_version"] == "0.10.5 (participant 2)"
    assert declarations.defaults("fastdds")["workload_version"] == "2.9.1"


def test_a_failure_of_no_known_version_makes_no_second_version(store):
    add(store, [1, 2], workload_version=["1.0", None], speed=[5, np.nan])
    declarations, rows = select(store, "a")
    assert "workload_version" not in declarations.names
    assert rows["failed"].tolist() == [False, True]


@pytest.mark.parametrize(
    "differences",
    [
        {"latency_count": [100, 100, 1]},
        {"latency_count": [None, None, 100]},
        {"testbed": ["lab", "lab", "attic"]},
        {"shaping": ["rate=6mbit loss=1%", "rate=6mbit loss=1%", None]},
        {
            "testbed": ["lab", "lab", "attic"],
            "latency_count": [10, 100, 1],
            "shaping": [None, "none", "none"],
        },
    ],
)
def test_what_is_no_input_asks_for_a_where_that_works(store, differences):
    add(store, range(3), **differences)
    with pytest.raises(InputError, match="--pool") as refusal:
        select(store, "a")
    words = shlex.split(re.search(r"as with (.*), or pass", str(refusal.value))[1])
    assert 0 < len(select(store, "a", parse_where(words[1::2])).rows) < 3
    assert len(select(store, "a", pool=True).rows) == 3


def test_links_workloads_and_the_latency_counts_of_paced_tests_go_together(store):
    add(store, [1, 2], rate_hz=10.0, latency_count=[1, 100], shaping=["none", "loss=5%"])
    add(store, [3], declared("other"), latency_count=7, shaping="none")
    declarations, rows = select(store, "a")
    assert rows["link_loss_percent"].tolist() == [0, 5, 0]
    assert list(declarations.parameter("workload").choices) == ["mine", "other"]
    assert select(store, "a", {"workload": "other"}).declarations.defaults()["workload"] == "other"


def test_where_takes_values_as_files_do_and_names_what_there_is(store):
    add(store, [1, 2], datalen_bytes=[32_000, 100], shaping=["rate=6mbit", "none"])
    assert select(store, "a", {"datalen": "32KB", "shaping": "rate=6000kbit"}).rows["result_id"].tolist() == [
        "1"
    ]
    with pytest.raises(InputError, match=r"it has .*100 \(1\)"):
        select(store, "a", {"datalen_bytes": 7})
    with pytest.raises(InputError, match="did you mean testbed"):
        select(store, "a", {"testbeds": "lab"})


def test_untrusted_values_and_running_totals_of_other_durations_are_hidden(store):
    both = declared(metrics=[SPEED, DROPS])
    add(store, range(3), both, drops=2.0, duration_sec=[30, 60, 30], untrusted=["", "", "speed drops"])
    rows = select(store, "a").rows
    assert rows[["speed", "drops"]].isna().to_numpy().tolist() == [
        [False, False],
        [False, True],
        [True, True],
    ]
    assert not rows["failed"].any()
    assert select(store, "a", pool=True).rows["drops"].tolist()[:2] == [2, 2]

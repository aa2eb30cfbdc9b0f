import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.campaign.feasibility import warnings
from ddsq.campaign.file import Campaign, parse_campaign, read_campaign
from ddsq.campaign.sampling import expand
from ddsq.errors import InputError
from ddsq.search.tuning.problem import TuningProblem
from ddsq.spec.link import Shaping
from ddsq.testbed.file import read_testbed
from tests.support.needs import ROOT

CLEAN = """name = "sweep"
duration_sec = 600

[space]
datalen_bytes = [100, 32000]
sub_count = { min = 1, max = 3 }
reliability = [true, false]
"""
AS_TYPED = """\ufeff# a note about sub_count = 9\r
Name = "sweep"\r
DURATION-SEC = "10 min"\r
[Space]\r
datalen_bytes = ["32KB", 100, 100.0]\r
sub_count = { Min = "1", Max = 3 }\r
reliability = ["Reliable", "best effort"]\r
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "c.toml").write_bytes(text.encode())
        return read_campaign(tmp_path / "c.toml")

    return read


def test_a_file_as_people_type_it_gives_the_same_tests(read):
    assert expand(read(AS_TYPED)) == expand(read(CLEAN))
    assert len({test.id for test in expand(read(CLEAN))}) == 12


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "sub_count",
            "subcount",
            "c.toml:6: space.subcount: 'subcount' is not a parameter; did you mean sub_count",
        ),
        ("600", '"soon"', "c.toml:2: duration_sec: 'soon' is not a number"),
        ("600", "true", "c.toml:2: duration_sec: True is not a number"),
        ("600", "10min", "not valid TOML.*line 2.*straight quotes"),
        ("32000", '"32,5KB"', "c.toml:5: space.datalen_bytes: '32,5KB' is not a number"),
        ("100,", "10,", "c.toml:5: space.datalen_bytes: with cyclone, datalen_bytes is at least 28 B"),
        ("min = 1", "min = 4", "c.toml:6: space.sub_count: no value lies between"),
        (
            "false]",
            "false]\ndurability = [1, 2]",
            "c.toml:8: space.durability: with cyclone, durability is at most",
        ),
        ('"sweep"', '"../up"', "c.toml:1: name: '../up' cannot be a name"),
        ('name = "sweep"', "", "name: this key is missing"),
        ("false]", "false]\n[sampling]\ncount = 5", 'c.toml:9: sampling.count: method "grid" has no count'),
        ("false]", 'false]\n[sampling]\nmethod = "random"', "needs count"),
        ("false]", 'false]\n[sampling]\nmethod = "random"\ncount = 13', "holds only 12"),
        ("false]", 'false]\nlink_rate_mbps = 5\n[shaping]\nrate = "1mbit"', "c.toml:8: .*sets this too"),
        ("false]", 'false]\nlink_delay_ms = 9\nlink_jitter_ms = "3s"', "c.toml:9: .*at most 2 s"),
        ("false]", "false]\nlink_jitter_ms = 3", "jitter needs a delay"),
        ("false]", "false]\n[topics.a]\nlink_loss_percent = 1", "c.toml:9: .*set it under .space."),
        ("600", '600\nrequire = ["p99<=soon"]', "c.toml:3: require: .*not a number"),
        ("600", '600\nworkload = "cyclon"', "c.toml:3: workload: .*did you mean cyclone"),
        (
            "false]",
            "false]\n[shaping]\nloss = 0.1",
            "c.toml:9: shaping.loss: 0.1 is not a number with a unit",
        ),
        ("[100, 32000]", "{ min = 100, max = 8000000 }", "over the limit of 1,000,000"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


def test_an_empty_base_profile_is_refused(read, tmp_path):
    (tmp_path / "mine.xml").write_text("\n")
    with pytest.raises(InputError, match="xml is empty"):
        read(f'base_profile = "mine.xml"\n{CLEAN}')


def test_a_list_takes_names_and_tables_and_measures_a_double_entry_twice():
    listed = ["60s_512B_2P_1S_be_mc_1dur_10lc ", {"datalen_bytes": "1KB"}, {"datalen_bytes": 1000}]
    campaign = Campaign(name="c", space={"sub_count": 4}, sampling={"method": "list", "tests": listed})
    assert sorted(test.id for test in expand(campaign)) == [
        "600SEC_1000B_1PUB_4SUB_REL_UC_0DUR_100LC.1",
        "600SEC_1000B_1PUB_4SUB_REL_UC_0DUR_100LC.2",
        "60SEC_512B_2PUB_1SUB_BE_MC_1DUR_10LC.1",
    ]
    assert Campaign.model_validate_json(campaign.model_dump_json(exclude_none=True)) == campaign


@given(st.sampled_from(["random", "spread"]), st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 3))
def test_samples_have_no_duplicates_avoid_reserved_sizes_and_only_grow(method, seed, count, repeats):
    def sample(count, repeats):
        space = {"datalen_bytes": {"min": 1230, "max": 1290}, "multicast": [0, 1]}
        sampling = {"method": method, "count": count, "seed": seed}
        return expand(
            Campaign(name="c", workload="perftest", repeats=repeats, space=space, sampling=sampling)
        )

    tests = sample(count, repeats)
    assert tests == sample(count, repeats)
    assert Counter(Counter(test.name for test in tests).values()) == {repeats: count}
    assert len({test.id for test in tests}) == len(tests)
    assert not any(1262 <= test.configuration["datalen_bytes"] <= 1264 for test in tests)
    assert {test.id for test in tests} < {test.id for test in sample(count + 20, repeats + 1)}


def test_the_order_does_not_follow_a_parameter():
    tests = expand(Campaign(name="c", space={"datalen_bytes": {"min": 100, "max": 1099}}))
    first_half = [test.configuration["datalen_bytes"] for test in tests[:500]]
    assert 550 < sum(first_half) / 500 < 650


def test_the_local_testbed_is_named_in_any_letter_case(read):
    assert read(f'testbed = "LOCAL"\n{CLEAN}').testbed == "local"


def test_a_setting_that_only_one_workload_has_multiplies_only_its_tests():
    space = {"datalen_bytes": 1000, "send_window_bytes": ["default", "1MB"], "link_loss_percent": [0, 0.1]}
    campaign = parse_campaign({"name": "c", "workload": ["cyclone", "fastdds"], "space": space})
    tests = expand(campaign)
    assert Counter(test.configuration["workload"] for test in tests) == {"cyclone": 4, "fastdds": 2}
    assert len({test.id for test in tests}) == 6
    assert {Shaping.of(test.configuration).label for test in tests} == {"none", "loss=0.1%"}


def test_each_topic_has_its_own_load_and_requirements():
    topics = {"lidar": {"datalen_bytes": "300KB", "require": ["p99<=100ms"]}, "IMU": {"rate_hz": 400}}
    table = {"name": "c", "require": "delivered>=99", "space": {"rate_hz": 10}, "topics": topics}
    campaign = parse_campaign(table)
    [test] = expand(campaign)
    assert [test.configuration[name] for name in ("lidar.rate_hz", "imu.rate_hz")] == [10, 400]
    assert [each.text for each in campaign.requirements] == [
        "lidar.delivered_percentage>=99%",
        "imu.delivered_percentage>=99%",
        "lidar.latency_us_99<=100ms",
    ]


def test_another_base_profile_makes_other_tests(read, tmp_path):
    ids = set()
    for text in ("<CycloneDDS/>", "<CycloneDDS><Domain/></CycloneDDS>"):
        (tmp_path / "own.xml").write_text(text)
        campaign = read(f'base_profile = "own.xml"\n{CLEAN}')
        assert Campaign.model_validate_json(campaign.model_dump_json()).base_profile_of("cyclone") == text
        ids |= {test.id for test in expand(campaign)}
    assert len(ids) == 24


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        ({"link_rate_mbps": [40, 100]}, None),
        ({"link_rate_mbps": [0, 20, 100]}, "300 KB × 10 Hz = 24 Mbit/s, and the link carries 20 Mbit/s"),
        ({"link_rate_mbps": 40, "sub_count": 2}, "× 2 unicast subscribers = 48 Mbit/s"),
        ({"link_rate_mbps": 40, "sub_count": 2, "multicast": True}, None),
        ({"link_rate_mbps": 40, "link_delay_ms": 50}, "300 KB ÷ 40 Mbit/s + 50 ms of delay = 110 ms"),
        ({"link_loss_percent": 1, "reliability": 0}, "200 packets at 1% loss arrives 13.4% of the time"),
    ],
)
def test_what_is_impossible_is_said_with_the_arithmetic(space, expected):
    space = {"datalen_bytes": "300KB", "rate_hz": 10, **space}
    found = warnings(parse_campaign({"name": "c", "require": ["p99<=100ms"], "space": space}))
    assert expected in found[0] if expected else not found


def test_equal_shaping_has_one_label():
    assert Shaping(rate="0.1 Gbit/s", delay="0.5s", loss=0).label == "rate=100mbit delay=500ms"


def test_the_examples_are_valid(cli):
    for file in (ROOT / "data/campaigns").glob("*.toml"):
        campaign = read_campaign(file)
        assert TuningProblem(campaign).cases if campaign.sampling.method == "tune" else expand(campaign)
    assert len(read_testbed(ROOT / "data/testbeds/pis.toml").endpoints) == 2
    outline = cli("submit", ROOT / "data/campaigns/slow-link.toml", "--dry-run", "--json").stdout
    assert json.loads(outline)["tests"] == 16


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('name = "b"\nhost = "-oProxyCommand=x"', "t.toml:8: endpoints.2..host"),
        ('name = "a"\nhost = "b"', "t.toml:7: endpoints.2..name: two endpoints are named a"),
        ('name = "b"\nhost = "b"\nrole = "pub"', 'no endpoint has the role "sub"'),
        ('name = "b"\nhost = "b"\npowercycle = "plug hunter2"', "did you mean power_cycle"),
    ],
)
def test_a_mistake_in_a_testbed_file_is_named_without_its_secret(tmp_path, second, message):
    first = 'name = "a"\nhost = "a"\nrole = "pub"'
    (tmp_path / "t.toml").write_text(f'name = "t"\n[[endpoints]]\n{first}\n[[endpoints]]\n{second}\n')
    with pytest.raises(InputError, match=message) as caught:
        read_testbed(tmp_path / "t.toml")
    assert "hunter2" not in str(caught.value)

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.campaign import configuration
from ddsq.campaign.file import Campaign, read_campaign
from ddsq.campaign.sampling import expand
from ddsq.errors import InputError
from ddsq.spec.link import Shaping
from ddsq.spec.units import PARSERS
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
    assert len(set(expand(read(CLEAN)))) == 12


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sub_count", "subcount", "c.toml:6: space.subcount: unknown key; did you mean sub_count"),
        ("600", '"soon"', "c.toml:2: duration_sec: 'soon' is not a number"),
        ("600", "true", "c.toml:2: duration_sec: True is not a number"),
        ("600", "10min", "not valid TOML.*line 2.*straight quotes"),
        ("32000", '"32,5KB"', "c.toml:5: space.datalen_bytes: '32,5KB' is not a number"),
        ("100,", "10,", "c.toml:5: space.datalen_bytes: cyclone sends 28 to"),
        ("min = 1", "min = 4", "c.toml:6: space.sub_count: no value lies between"),
        ("false]", "false]\ndurability = [1, 2]", "c.toml:8: space.durability: cyclone does not implement"),
        ('"sweep"', '"../up"', "c.toml:1: name: '../up' cannot be a name"),
        ('name = "sweep"', "", "name: this key is missing"),
        ("false]", "false]\n[sampling]\ncount = 5", 'c.toml:9: sampling.count: method "grid" has no count'),
        ("false]", 'false]\n[sampling]\nmethod = "random"', "needs count"),
        ("false]", 'false]\n[sampling]\nmethod = "random"\ncount = 13', "holds only 12"),
        (
            "false]",
            'false]\n[shaping]\nrate = "1mbit"',
            "c.toml:8: shaping: the local testbed is never shaped",
        ),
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
    assert Counter(Counter(test.configuration for test in tests).values()) == {repeats: count}
    assert len(set(tests)) == len(tests)
    assert not any(1262 <= test.configuration.datalen_bytes <= 1264 for test in tests)
    assert set(tests) < set(sample(count + 20, repeats + 1))


def test_the_order_does_not_follow_a_parameter():
    tests = expand(Campaign(name="c", space={"datalen_bytes": {"min": 100, "max": 1099}}))
    first_half = [test.configuration.datalen_bytes for test in tests[:500]]
    assert 550 < sum(first_half) / 500 < 650


@given(st.tuples(*[st.integers(1, 10**6)] * 6), st.booleans(), st.booleans(), st.integers(0, 3))
def test_a_tests_id_reads_back(numbers, reliability, multicast, durability):
    chosen = configuration.Configuration(*numbers[:3], reliability, multicast, durability)
    test = configuration.Test(chosen, *numbers[3:])
    assert configuration.parse_test(test.id) == configuration.parse_test(test.id.lower()) == test


@given(st.sampled_from(list(PARSERS)), st.one_of(st.text(), st.floats(), st.integers(), st.booleans()))
def test_any_value_is_parsed_or_refused_by_name(setting, value):
    try:
        parsed = PARSERS[setting](value)
    except InputError as error:
        assert repr(value) in str(error)
    else:
        assert PARSERS[setting](parsed) == parsed


@given(st.integers(1, 2000), st.sampled_from([("KB", 1000), (" kib", 1024), ("MB", 10**6), ("B", 1)]))
def test_sizes_take_units(number, unit):
    assert PARSERS["datalen_bytes"](f"{number}{unit[0]}") == number * unit[1]


def test_equal_shaping_has_one_label():
    assert Shaping(rate="0.1 Gbit/s", delay="0.5s", loss=0).label == "rate=100mbit delay=500ms"


def test_the_examples_are_valid(cli):
    for file in (ROOT / "data/campaigns").glob("*.toml"):
        assert expand(read_campaign(file))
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

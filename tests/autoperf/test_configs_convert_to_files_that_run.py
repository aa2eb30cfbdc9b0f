import json

import pytest

import ddsq
from ddsq.campaign.file import read_campaign
from ddsq.campaign.listed import listed_tests
from ddsq.errors import InputError
from ddsq.testbed.file import read_testbed

SHARED = {
    "datalen_bytes": [100, 900],
    "pub_count": [1, 5],
    "sub_count": [2],
    "use_multicast": [True, False],
    "latency_count": [100],
}
MAIN = {
    "campaign_name": "My Sweep",
    "combination_generation_type": "pcg",
    "qos_settings": {**SHARED, "duration_secs": [60], "use_reliable": [True], "durability_level": [0]},
    "slave_machines": [{"machine_name": "p1", "ip": "a.invalid", "participant_allocation": "all"}],
}
PREDECESSOR = {
    "name": "old",
    "settings": {**SHARED, "duration_s": [60], "reliability": [False], "durability": [3]},
    "machines": [
        {"name": "p1", "host": "a.invalid", "ssh_key": "~/key", "perftest": "~/pt", "home_dir": "/h"}
    ],
}


@pytest.fixture
def convert(tmp_path):
    def run(*campaigns, **options):
        (tmp_path / "config.json").write_text(json.dumps(campaigns))
        done = ddsq.convert(tmp_path / "config.json", tmp_path / "out", **options)
        return done, read_campaign(done.campaigns[0]), "\n".join(done.notes)

    return run


def with_settings(**settings):
    return {**MAIN, "qos_settings": {**MAIN["qos_settings"], **settings}}


def test_the_real_configs_convert(reference, tmp_path, cli):
    assert (
        "quit_after_n_failed_tests"
        in cli("convert", reference / "samples/autoperf/list.toml", "-o", tmp_path).stdout
    )
    for config in (reference / "samples/autoperf").iterdir():
        ddsq.convert(config, tmp_path)
    listed, drawn, noisy = map(read_campaign, sorted((tmp_path / "campaigns").iterdir()))
    assert (len(listed_tests(listed)), listed.duration_sec, listed.shaping.label) == (17, 600, "rate=71mbit")
    assert (drawn.sampling.count, drawn.space.axis("pub_count"), drawn.testbed) == (
        10,
        range(1, 6),
        listed.testbed,
    )
    assert (noisy.shaping.jitter, noisy.shaping.duplication, noisy.shaping.distribution) == (1, 12, "normal")
    testbed = read_testbed(tmp_path / "testbeds" / f"{listed.testbed}.toml")
    assert [endpoint.role for endpoint in testbed.endpoints] == ["pub", "pub", "sub", "sub"]


def test_a_grid_keeps_its_values_and_names_what_is_left_behind(convert):
    _, campaign, notes = convert({**with_settings(datalen_bytes=[1, 100, 1263]), "colour": "red\nname = 1"})
    assert (campaign.name, *campaign.workloads, campaign.duration_sec) == ("My_Sweep", "perftest", 60)
    assert list(campaign.space.axes.values())[:6] == [(100,), (1, 5), (2,), (1,), (0, 1), (0,)]
    assert all(
        word in notes for word in ("datalen_bytes 1:", "datalen_bytes 1263", "colour", "--name My_Sweep")
    )


def test_several_durations_stay_one_campaign(convert):
    tests = listed_tests(convert(with_settings(duration_secs=[10, 20]))[1])
    assert (len({test.name for test in tests}), {test.duration_sec for test in tests}) == (16, {10, 20})


def test_the_refactor_excludes_the_upper_end_and_has_its_own_keys(convert):
    machine = {
        "hostname": "k2",
        "ip": "a.invalid",
        "participant_type": "all",
        "smart_plug_ip": "plug.invalid",
    }
    own = {"gen_type": "rcg", "total_experiments": 7, "max_retries": 5, "bw_rate": "1mbps"}
    _, campaign, notes = convert({"qos_settings": MAIN["qos_settings"], "slave_machines": [machine], **own})
    assert (campaign.space.axis("pub_count"), campaign.sampling.count, campaign.retries) == (
        range(1, 5),
        7,
        5,
    )
    assert campaign.shaping.label == "rate=8mbit"
    assert "power_cycle" in notes


def test_more_draws_than_configurations_become_repeats(convert):
    drawn = {"combination_generation_type": "rcg", "rcg_target_test_count": 30}
    campaign = convert({**with_settings(datalen_bytes=[100]), **drawn})[1]
    assert campaign.space.size * campaign.repeats == 30


def test_the_predecessors_list_file_and_machines(convert, tmp_path):
    (tmp_path / "tests.txt").write_text(
        "100B_1P_1S_rel_mc_0dur_100lc \n\n600s_64B_2P_1S_be_uc_1dur_10lc\njunk\n"
    )
    done, campaign, notes = convert({**PREDECESSOR, "custom_tests_file": "lists/tests.txt", "repetitions": 3})
    assert ([test.duration_sec for test in listed_tests(campaign)], campaign.repeats) == ([60, 600], 3)
    assert "junk" in notes
    [endpoint] = read_testbed(done.testbeds[0]).endpoints
    assert (endpoint.host, endpoint.key, endpoint.perftest) == ("a.invalid", "~/key", "~/pt")


def test_each_of_the_oldest_sets_is_a_campaign(convert):
    settings = {**SHARED, "duration": [5], "reliable": [True], "durability": [0]}
    sets = [{"name": name, "settings": settings} for name in "ab"]
    done = convert({"name": "old", "machines": PREDECESSOR["machines"], "sets": sets})[0]
    assert [path.stem for path in done.campaigns] == ["old_a", "old_b"]
    assert len(done.testbeds) == 1


def test_a_bad_campaign_does_not_stop_the_others(convert):
    done, campaign, _ = convert({**MAIN, "noise_generation": {"packet_loss": "lots"}}, PREDECESSOR)
    assert campaign.name == "old"
    assert "lots" in done.problems[0]


def test_an_edited_file_is_not_overwritten_unasked(convert):
    path = convert(MAIN)[0].campaigns[0]
    path.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        convert(MAIN)
    assert path.read_text() == "mine"
    assert convert(MAIN, force=True)[1].name == "My_Sweep"


@pytest.mark.parametrize("text", ["", "[]", "[1]", '{"campaigns": 3}', '{"qos_settings": [1]}', "{}"])
def test_what_is_no_config_is_refused(tmp_path, text):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(InputError, match=r"config\.json"):
        ddsq.convert(tmp_path / "config.json", tmp_path)

"""Through the queue, on Cyclone DDS. The loads are faster than the demo's own, which makes the tests shorter."""

import json
from pathlib import Path

import pytest

import ddsq
from ddsq.campaign.file import read_campaign
from ddsq.cli import demo
from ddsq.search.tuning.problem import TuningProblem
from ddsq.search.tuning.record import load_tuning
from ddsq.testbed import links
from tests.support.needs import ROOT
from tests.support.waiting import working_in


def test_the_demo_tunes_a_lossy_link_predicts_and_writes_its_files(store, tmp_path, monkeypatch, capsys):
    quick = {"require": "p95<=500ms", "space": {"datalen_bytes": "60KB", "rate_hz": 30}}
    quick["tuning"] = {"screen_sec": 3, "confirm_sec": 4}  # the defaults can be lucky for one second
    monkeypatch.setattr(demo, "CAMPAIGN", demo.CAMPAIGN | quick)
    monkeypatch.setattr(demo, "LINK", {"link_rate_mbps": 100, "link_loss_percent": 12})
    demo.demo()
    said, record = capsys.readouterr().out, load_tuning(store, "demo")
    assert (record.confirmed, record.baseline.outcome) == (True, "missed")
    assert record.tuned[0].results["latency_us_95"] <= 500_000
    assert len(ddsq.load("demo")) == record.tests
    assert ddsq.status("demo").state == "finished"
    profile = Path(said.partition("CYCLONEDDS_URI=file://")[2].split()[0]).read_text()
    assert ("1472" in profile) == (record.best["max_datagram_bytes"] == 1472)
    assert "the model predicts" in said or len({str(test.changes) for test in record.history}) < 5
    assert Path(said.rpartition("Report: ")[2].strip()).stat().st_size > 100_000
    assert not working_in(tmp_path)


def test_the_demo_says_so_and_tunes_on_loopback_where_no_link_can_be_made(monkeypatch, capsys):
    def stop(problem):
        raise KeyboardInterrupt(problem)

    monkeypatch.setattr(links, "refusal", lambda shaping: "user namespaces are turned off")
    monkeypatch.setattr("ddsq.cli.tuning.tune_and_show", stop)
    with pytest.raises(KeyboardInterrupt) as stopped:
        demo.demo()
    assert "tunes on loopback: user namespaces are turned off" in capsys.readouterr().out
    assert stopped.value.args[0].cases == [{"datalen_bytes": 300_000, "rate_hz": 10}]


def test_an_impossible_deadline_is_named_beforehand_and_ends_with_exit_code_3(cli, tmp_path):
    load = ["--datalen-bytes", "50KB", "--rate-hz", 10, "--link-rate-mbps", 10, "--duration-sec", 1]
    done = cli(
        "tune", *load, "--require", "p99<=5ms", "--budget", 2, "--json", "--profiles", tmp_path / "p", fails=3
    )
    answer = json.loads(done.stdout)
    assert (answer["confirmed"], answer["blocking"]) == (False, ["latency_us_99<=5ms"])
    assert (answer["best"]["datalen_bytes"], answer["best"]["heartbeat_ms"]) == (50_000, None)
    assert done.stderr.index("one message takes") < done.stderr.index("running")
    assert not (tmp_path / "p").exists()


def test_the_example_file_has_four_cases_with_the_slow_lossy_link_first():
    cases = TuningProblem(read_campaign(ROOT / "data/campaigns/lidar.toml", tuning=True)).cases
    links = [(case["link_rate_mbps"], case["link_loss_percent"]) for case in cases]
    assert links == [(60, 5), (60, 0), (100, 5), (100, 0)]


def test_perftest_is_tuned_over_ssh(lab, tmp_path):
    """Against the stand-in, whose seconds are short."""
    campaign = {"name": "ssh", "testbed": "lab", "workload": "perftest", "require": "p50<=10s"}
    campaign |= {"latency_count": 1, "duration_sec": 3, "tuning": {"confirm_sec": 6}}
    record = ddsq.tune(campaign, tmp_path / "p", testbed=lab.testbed_file(endpoint={"reboot": False}))
    assert (record.confirmed, record.changes, record.tuned[0].duration_sec) == (True, [], 6)
    assert list((tmp_path / "p").iterdir())

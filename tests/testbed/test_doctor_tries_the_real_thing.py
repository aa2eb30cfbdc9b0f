import json

import pytest

import ddsq
from tests.links.endpoints import AS_ORDINARY_USER
from tests.support.inbox import open_inbox
from tests.support.lab import open_lab, shell
from tests.support.needs import ROOT


def details(file, workload, verdict):
    return {check.name: check.detail for check in ddsq.doctor(file, workload) if check.verdict == verdict}


def test_doctor_passes_a_good_testbed_and_gives_the_fix_for_a_bad_one(lab, cli):
    lab.machines[0].on_login("printf Welcome")
    with open_inbox() as (url, titles):
        file = lab.testbed_file(notify=[url])
        checks = json.loads(cli("doctor", file, "--workload", "perftest", "--json").stdout)
    assert {check["verdict"] for check in checks} == {"ok"}
    assert {"discovery", "multicast", "shaping", "link"} <= {check["name"] for check in checks}
    assert titles == ["ddsq: testbed lab can reach you"]
    assert [machine.boots for machine in lab.machines] == [1, 1]
    assert "dd5" not in lab.machines[0].run("tc qdisc show")

    def broken(machine):
        return {"key": str(lab.folder / "host_key")} if machine.name == "pi1" else {"perftest": "/absent"}

    failed = details(lab.testbed_file(endpoint=broken), "perftest", "FAILED")
    assert "ssh-copy-id -p 22 root@10.77.0.11" in failed["login"]
    assert "set `perftest` in the testbed file" in failed["perftest"]


def test_doctor_finds_endpoints_that_cannot_reach_each_other(lab, monkeypatch):
    shell("bridge link set dev port1 isolated on; bridge link set dev port2 isolated on")
    monkeypatch.setattr("ddsq.testbed.trial.TRIAL_SEC", 1)
    file = lab.testbed_file(discovery_timeout_sec=5)
    assert "let UDP pass between the endpoints" in details(file, "cyclone", "FAILED")["discovery"]


def test_doctor_does_not_blame_the_network_for_a_slow_start(lab):
    lab.standin.go_wrong({1000: "no_discovery"})
    said = details(lab.testbed_file(discovery_timeout_sec=0.5), "perftest", "FAILED")["discovery"]
    assert "raise discovery_timeout_sec" in said and "UDP" not in said


@pytest.mark.parametrize(
    ("rules", "verdicts"),
    [
        (f"sed 's/^pi /games /' {ROOT}/workers/endpoint/sudoers", ("ok", "ok")),
        ("echo 'games ALL=(ALL) ALL'; echo 'games ALL=(root) NOPASSWD: /usr/sbin/reboot'", ("ok", "warning")),
        ("echo 'games ALL=(ALL) ALL'; echo 'games ALL=(root) NOPASSWD: /usr/bin/true'", ("FAILED", None)),
    ],
    ids=["our rule", "a password for tc", "a password for both"],
)
def test_doctor_knows_whether_sudo_would_ask_for_a_password(tmp_path, rules, verdicts):
    on_boot = f"{AS_ORDINARY_USER}\n({rules}) >/run/sudoers"
    own = {"name": "own", "publisher": """echo '{"memory_mb": 1}'""", "metrics": ["memory_mb"]}
    with open_lab(tmp_path / "lab", ["all"], on_boot) as lab:
        file = lab.testbed_file(endpoint={"user": "games", "reboot": None, "workdir": None}, workloads=[own])
        found = {check.name: check.verdict for check in ddsq.doctor(file, "own")}  # it reboots nothing
    assert (found["reboot"], found.get("shaping")) == verdicts

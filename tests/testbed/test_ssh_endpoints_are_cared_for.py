import json
import os
import subprocess
import time
from contextlib import closing

import pytest

from ddsq import errors
from ddsq.spec.configuration import parse_test
from ddsq.spec.link import Shaping
from ddsq.testbed.bench import Bench, WentDownError
from ddsq.testbed.doctor import run_checks
from ddsq.testbed.endpoint import AbortedError
from ddsq.testbed.file import read_testbed
from ddsq.testbed.shaping import shape
from ddsq.testbed.shell import UnreachableError
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.registry import WORKLOADS
from tests.support.inbox import open_inbox
from tests.support.lab import open_lab, shell
from tests.support.needs import ROOT
from tests.support.waiting import until, working_in

SHORT = "1s_100B_1P_1S_REL_UC_0DUR_100LC"
LONG = "200s_100B_1P_1S_REL_UC_0DUR_100LC"


def measure(file, name=SHORT, workload="perftest", supervisor=None, token="first", **shaping):
    with closing(Bench(read_testbed(file))) as bench:
        test = parse_test(name)
        return bench.measure(test, WORKLOADS[workload], Shaping(**shaping), token, supervisor or Supervisor())


class When(Supervisor):
    def __init__(self, phase, act):
        self.acts = {phase: act}

    def phase(self, name):
        self.acts.pop(name, lambda: None)()


def test_each_run_gets_freshly_booted_endpoints_and_records_their_environment(lab):
    first, second = (measure(lab.testbed_file(), "2s_100B_2P_3S_REL_UC_0DUR_100LC") for _ in range(2))
    assert first.failure is second.failure is None
    assert [machine.boots for machine in lab.machines] == [3, 3]
    assert len({run.environment[name]["boot_id"] for run in (first, second) for name in ("pi1", "pi2")}) == 4
    assert {name for name in first.files if name.endswith(".csv")} == {
        f"{name}.csv" for name in ("pub_0", "sub_0", "sub_1", "sub_2")
    }
    assert first.workload_version == "4.3.0 (stand-in)"
    assert {"kernel", "workload_version", "interface"} <= first.environment["pi1"].keys()
    assert not working_in(lab.folder)


def test_a_reboot_that_does_not_happen_is_noticed(lab):
    with pytest.raises(UnreachableError, match="did not reboot"):
        measure(lab.testbed_file(endpoint={"reboot": "true"}, boot_timeout_sec=1))
    with pytest.raises(errors.TestbedError, match="cannot reboot: not allowed"):
        measure(lab.testbed_file(endpoint={"reboot": "echo not allowed >&2; false"}))
    assert not lab.standin.events("start")


def test_a_dead_endpoint_has_its_power_cycled(lab):
    lab.machines[1].switch_off()
    file = lab.testbed_file(
        endpoint=lambda each: {"power_cycle": f"rm {each.folder}/off"}, boot_timeout_sec=4
    )
    assert measure(file).failure is None
    assert [machine.boots for machine in lab.machines] == [2, 2]


def test_a_failing_power_cycle_command_keeps_its_password(lab):
    lab.machines[1].switch_off()
    with pytest.raises(errors.TestbedError, match="power_cycle command failed") as caught:
        measure(lab.testbed_file(endpoint={"power_cycle": "echo hunter2; false hunter2"}, boot_timeout_sec=1))
    assert "hunter2" not in str(caught.value)


def test_a_silent_peer_meets_a_deadline(lab):
    started = time.monotonic()
    with pytest.raises(WentDownError, match="pi2 does not answer"):
        measure(lab.testbed_file(), LONG, supervisor=When("measuring", lab.machines[1].fall_silent))
    assert time.monotonic() - started < 40  # the test itself would take 50
    assert not working_in(lab.machines[0].folder)


def test_an_endpoint_that_reboots_under_a_test_is_the_testbeds_fault(lab):
    with pytest.raises(WentDownError):
        measure(lab.testbed_file(), LONG, supervisor=When("measuring", lab.machines[0].crash))


def test_a_link_that_drops_for_a_moment_spoils_the_run(lab):
    def flap():
        shell("ip link set port2 down; sleep 0.1; ip link set port2 up")

    with pytest.raises(errors.TestbedError, match="pi2 lost its network link"):
        measure(lab.testbed_file(), "6s_100B_1P_1S_REL_UC_0DUR_100LC", supervisor=When("measuring", flap))


def test_a_full_endpoint_is_found_before_it_is_rebooted(tmp_path):
    on_boot = 'mkdir -p "$FOLDER/work dir"; mount -t tmpfs -o size=1m full "$FOLDER/work dir"'
    with open_lab(tmp_path / "lab", ["all"], on_boot) as lab:
        with pytest.raises(errors.TestbedError, match=r"disk under .* is full"):
            measure(lab.testbed_file())
        assert lab.machines[0].boots == 1


def test_ddsq_neither_reboots_nor_shapes_its_own_machine(tmp_path):
    with open_lab(tmp_path / "lab", ["all"], on_boot="umount /proc/sys/kernel/random/boot_id") as lab:
        with pytest.raises(errors.TestbedError, match="never rebooted"):
            measure(lab.testbed_file())
        with pytest.raises(errors.TestbedError, match="never shaped"):
            measure(lab.testbed_file(endpoint={"reboot": False}), rate="10mbit")
        assert lab.machines[0].boots == 1


def test_endpoints_turn_away_a_run_that_was_replaced(lab):
    file, successor = lab.testbed_file(endpoint={"reboot": False}), []
    with pytest.raises(AbortedError, match="another run has taken"):
        measure(
            file, LONG, supervisor=When("measuring", lambda: successor.append(measure(file, token="second")))
        )
    assert successor[0].failure is None
    assert not lab.standin.events("overlap")


def test_a_worker_that_stalls_after_checking_its_lease_cannot_take_the_endpoint_back(tmp_path):
    class Stalls(Supervisor):
        def confirm(self):
            assert measure(file, token="second").failure is None

    with open_lab(tmp_path / "lab", ["all"]) as lab:
        file = lab.testbed_file()
        with pytest.raises(AbortedError):
            measure(file, supervisor=Stalls())
        assert lab.machines[0].boots == 2


def test_unknown_and_changed_host_keys_are_refused(lab):
    known = lab.folder / "known_hosts"
    known.write_text("")
    with pytest.raises(errors.TestbedError, match="host key is unknown"):
        measure(lab.testbed_file())
    known.write_text(f"10.77.0.11,10.77.0.12 {(lab.folder / 'key.pub').read_text()}")
    with pytest.raises(errors.TestbedError, match="host key has changed"):
        measure(lab.testbed_file())


def test_the_users_ssh_config_and_agent_are_honoured(lab, tmp_path, monkeypatch):
    ssh = tmp_path / "home/.ssh"
    ssh.mkdir(parents=True)
    (ssh / "config").write_text(f"Include {ssh}/lab\n")
    (ssh / "lab").write_text(
        "Host pi1\n HostName 10.77.0.11\nHost pi2\n HostName 10.77.0.12\n ProxyJump pi1\n"
        f"Host *\n User root\n IdentityFile none\n UserKnownHostsFile {lab.folder}/known_hosts\n"
    )
    shell(f"ssh-keygen -q -H -f {lab.folder}/known_hosts")
    monkeypatch.setenv("HOME", str(ssh.parent))
    monkeypatch.setenv("SSH_AUTH_SOCK", f"/tmp/ddsq-agent-{os.getpid()}")
    aliases = lambda each: {"host": each.name, "user": None, "key": None, "reboot": False}  # noqa: E731
    file = lab.testbed_file(endpoint=aliases, ssh_config=None, known_hosts=None)
    with subprocess.Popen(["ssh-agent", "-D", "-a", os.environ["SSH_AUTH_SOCK"]]) as agent:
        try:
            until(lambda: subprocess.run(["ssh-add", "-q", lab.folder / "key"]).returncode == 0)
            assert measure(file).failure is None
        finally:
            agent.terminate()


def test_on_a_shaped_link_multicast_gives_three_subscribers_far_more_than_unicast(tmp_path):
    def mbps(cast):
        name = f"3s_1000B_1P_3S_REL_{cast}_0DUR_100LC"
        run = measure(lab.testbed_file(), name, "cyclone", rate="10mbit")
        assert run.failure is None
        return [float(run.files[f"sub_{n}.csv"].splitlines()[-1].split(b",")[5]) for n in range(3)]

    with open_lab(tmp_path / "lab", ["pub", "sub", "sub", "sub"]) as lab:
        unicast, multicast = mbps("UC"), mbps("MC")
        assert max(unicast) < 3.6 and max(multicast) < 10.5
        assert min(multicast) > 2 * max(unicast)
        assert not any("tbf" in machine.run("tc qdisc show") for machine in lab.machines)


def test_shaping_is_removed_when_a_run_is_aborted_or_the_kernel_refuses_it(lab):
    def abort():
        assert "rate 5Mbit" in lab.machines[0].run("tc qdisc show")
        raise AbortedError("cancelled")

    with pytest.raises(AbortedError):
        measure(lab.testbed_file(), LONG, supervisor=When("measuring", abort), rate="5mbit")
    assert "htb" not in lab.machines[0].run("tc qdisc show")
    try:
        assert measure(lab.testbed_file(), delay="1ms").failure is None
    except errors.TestbedError as error:
        assert "a kernel with netem" in str(error)
    assert "htb" not in lab.machines[0].run("tc qdisc show")


def test_the_sudo_rule_is_enough_for_an_ordinary_user(tmp_path):
    on_boot = f"""
        sed 's/^pi /games /' {ROOT}/workers/endpoint/sudoers >/run/sudoers; chmod 440 /run/sudoers
        mount --bind /run/sudoers /etc/sudoers
        sed '/^games:/s#:[^:]*:[^:]*$#:/run/home:/bin/sh#' /etc/passwd >/run/passwd
        mount --bind /run/passwd /etc/passwd
        install -d -o games /run/home; install -m 644 "$LAB/key.pub" /run/keys; KEYS=/run/keys
    """
    with open_lab(tmp_path / "lab", ["all"], on_boot) as lab:
        testbed = read_testbed(lab.testbed_file(endpoint={"user": "games", "reboot": None, "workdir": None}))
        verdicts = {check.name: check.verdict for check in run_checks(testbed, None, reboot=False)}
        assert verdicts["reboot"] == verdicts["shaping"] == "ok"  # asks sudo; reboots nothing
        with closing(Bench(testbed)) as bench:
            [endpoint] = bench.endpoints
            endpoint.token = "first"
            endpoint.take(lambda: None)
            shape(endpoint, Shaping(rate="5mbit"))
            assert "rate 5Mbit" in lab.machines[0].run("tc qdisc show")
            endpoint.clear()
            with pytest.raises(errors.TestbedError):
                endpoint.run("do more", "sudo -n id")
        assert "htb" not in lab.machines[0].run("tc qdisc show")


def test_doctor_passes_a_good_testbed_and_gives_the_fix_for_a_bad_one(lab, cli):
    with open_inbox() as (url, titles):
        checks = json.loads(cli("doctor", lab.testbed_file(notify=[url]), "--json").stdout)
    assert {check["verdict"] for check in checks} == {"ok"}
    assert [check["name"] for check in checks].count("discovery") == 2
    assert titles == ["ddsq: testbed lab can reach you"]
    assert [machine.boots for machine in lab.machines] == [1, 1]

    def broken(machine):
        return {"key": str(lab.folder / "host_key")} if machine.name == "pi1" else {"perftest": "/absent"}

    said = cli("doctor", lab.testbed_file(endpoint=broken), "--workload", "perftest", fails=True).stdout
    assert "ssh-copy-id -p 22 root@10.77.0.11" in said
    assert "set `perftest` in the testbed file" in said


def test_doctor_finds_endpoints_that_cannot_reach_each_other(lab, cli):
    shell("bridge link set dev port1 isolated on; bridge link set dev port2 isolated on")
    file = lab.testbed_file(discovery_timeout_sec=2)
    assert (
        "let UDP pass between the endpoints"
        in cli("doctor", file, "--workload", "cyclone", fails=True).stdout
    )

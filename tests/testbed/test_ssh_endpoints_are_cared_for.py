import os
import subprocess
import time

import pytest

from ddsq import errors
from ddsq.testbed.errors import AbortedError, DisturbedError, UnreachableError
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.base import ImpossibleTestError
from tests.support.bench import When, measure
from tests.support.lab import open_lab, shell
from tests.support.waiting import until, working_in

LONG = 200
NO_REBOOT = {"reboot": False}


def test_each_run_gets_freshly_booted_endpoints_and_records_their_environment(lab):
    first, second = (measure(lab.testbed_file(), pub_count=2, sub_count=3) for _ in range(2))
    assert first.failure is second.failure is None
    assert [machine.boots for machine in lab.machines] == [3, 3]
    assert len({run.environment[name]["boot_id"] for run in (first, second) for name in ("pi1", "pi2")}) == 4
    assert {name for name in first.files if name.endswith(".csv")} == {
        f"{name}.csv" for name in ("pub_0", "pub_1", "sub_0", "sub_1", "sub_2")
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
    with pytest.raises(errors.TestbedError, match="power_cycle command failed with exit status 1") as caught:
        measure(lab.testbed_file(endpoint={"power_cycle": "echo hunter2; false hunter2"}, boot_timeout_sec=1))
    assert "hunter2" not in str(caught.value)


def test_a_silent_peer_meets_a_deadline(lab):
    started = time.monotonic()
    with pytest.raises(DisturbedError, match="pi2 does not answer"):
        measure(lab.testbed_file(), seconds=LONG, supervisor=When("measuring", lab.machines[1].fall_silent))
    assert time.monotonic() - started < 45  # the test itself would take 50
    assert not working_in(lab.machines[0].folder)


def test_an_endpoint_that_reboots_under_a_test_is_the_testbeds_fault(lab):
    with pytest.raises(DisturbedError):
        measure(lab.testbed_file(), seconds=LONG, supervisor=When("measuring", lab.machines[0].crash))


def test_a_link_that_drops_for_a_moment_spoils_the_run(lab):
    with pytest.raises(DisturbedError, match="pi2 lost its network link"):
        measure(lab.testbed_file(endpoint=NO_REBOOT), supervisor=When("collecting", lab.machines[1].flap))


def test_a_full_endpoint_is_found_before_it_is_rebooted(tmp_path):
    on_boot = 'mkdir -p "$FOLDER/work dir"; mount -t tmpfs -o size=1m full "$FOLDER/work dir"'
    with open_lab(tmp_path / "lab", ["all"], on_boot) as lab:
        with pytest.raises(errors.TestbedError, match=r"disk under .* is full"):
            measure(lab.testbed_file())
        assert lab.machines[0].boots == 1


def test_ddsq_neither_reboots_nor_shapes_its_own_machine(tmp_path):
    with open_lab(tmp_path / "lab", on_boot="umount /proc/sys/kernel/random/boot_id") as lab:
        with pytest.raises(ImpossibleTestError, match="never rebooted"):
            measure(lab.testbed_file())
        with pytest.raises(ImpossibleTestError, match="never shaped"):
            measure(lab.testbed_file(endpoint=NO_REBOOT), link_rate_mbps=10)
        assert lab.machines[0].boots == 1


def test_endpoints_turn_away_a_run_that_was_replaced(lab):
    file, successor = lab.testbed_file(endpoint=NO_REBOOT), []
    with pytest.raises(AbortedError, match="another run has taken"):
        measure(
            file,
            seconds=LONG,
            supervisor=When("measuring", lambda: successor.append(measure(file, token="second"))),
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


def test_what_a_login_prints_does_no_harm(lab):
    lab.machines[0].on_login("printf 'owner=me, and no line end'; printf 'a warning' >&2")
    lab.machines[1].on_login("echo 'Welcome!'; echo address=1.2.3.4; trap 'echo Bye; echo Bye >&2' EXIT")
    run = measure(lab.testbed_file(), link_rate_mbps=100)
    assert run.failure is None and run.read().values["latency_us_mean"] > 0
    with pytest.raises(errors.TestbedError, match="cannot reboot: not allowed;"):
        measure(lab.testbed_file(endpoint={"reboot": "echo not allowed >&2; false"}))
    lab.machines[0].on_login("echo 'This account is currently not available.'; exit")
    with pytest.raises(errors.TestbedError, match="sh did not run the command: This account"):
        measure(lab.testbed_file())


def test_endpoints_that_share_a_folder_leave_each_other_and_the_users_files_alone(lab):
    shared = lab.folder / "home"
    theirs = [shared / name for name in ("run/thesis.tex", "run/group", "owner", "shaped", "cache/notes")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    file = lab.testbed_file(endpoint={"workdir": str(shared), **NO_REBOOT})
    assert measure(file, seconds=4, pub_count=2, sub_count=2).failure is None
    assert [path.read_text() for path in theirs] == ["mine"] * len(theirs)

    (shared / "ddsq-10.77.0.11/made-by-ddsq").unlink()
    with pytest.raises(errors.TestbedError, match="holds files that ddsq did not make"):
        measure(file)


def test_a_test_that_prints_without_end_cannot_fill_an_endpoint(tmp_path):
    def run(command):
        flood = {"name": "flood", "publisher": command, "metrics": ["memory_mb"]}
        return measure(lab.testbed_file(endpoint=NO_REBOOT, workloads=[flood]), "flood", seconds=LONG)

    on_boot = 'mkdir -p "$FOLDER/work dir"; mount -t tmpfs -o size=60m small "$FOLDER/work dir"'
    with open_lab(tmp_path / "lab", ["all"], on_boot) as lab:
        flooded = run("yes")
        assert "pub_0.out grew to 3" in flooded.failure and len(flooded.files["pub_0.out"]) == 1_000_000
        with pytest.raises(DisturbedError, match="filled up during the test"):
            run("for n in 1 2 3; do head -c 25000000 /dev/zero >$n; done; true")
        assert run("""echo '{"memory_mb": 1}'""").failure is None

import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from ddsq.spec.link import Shaping
from ddsq.testbed.file import read_testbed
from ddsq.testbed.links import LinkError, local, open_link, refusal
from ddsq.testbed.links.commands import SPARED_TOS
from tests.links.traffic import chance_margin, local_sides, mean_tcp_packet_bytes, measure
from tests.support.lab import private_network, shell
from tests.support.needs import ROOT, require
from tests.support.waiting import family, until

NOBODY = 65534


@pytest.fixture(autouse=True)
def network(monkeypatch):
    """Stands in for the machine's own."""
    monkeypatch.setattr(local, "_POSSIBLE", set())
    with private_network():
        yield


def output(command, **options):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True, **options).stdout


def stand_in(folder, monkeypatch, name, script):
    program = folder / name
    program.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which(name, path="/usr/sbin:/usr/bin")} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_a_rate_holds_the_sender_back_and_loses_nothing():
    with local_sides("rate=4mbit") as sides:
        traffic = measure(*sides, count=500)
    assert 3.2 < traffic.rate < 4.8
    assert traffic.distinct == 500


def test_loss_applies_both_ways_beside_a_rate_and_the_sender_hears_nothing_of_it():
    with local_sides("rate=10mbit loss=20%") as sides:
        for direction in (sides, sides[::-1]):
            traffic = measure(*direction, count=3000, size=100)  # which fails on any error in sending
            assert traffic.loss == pytest.approx(20, abs=chance_margin(20, 3000))
            assert traffic.rate < 12  # lost packets used the link too


def test_each_fragment_of_a_datagram_can_be_lost():
    expected = 100 - 100 * 0.9**6
    with local_sides("rate=100mbit loss=10%") as sides:
        traffic = measure(*sides, count=400, size=8000)
    assert traffic.loss == pytest.approx(expected, abs=chance_margin(expected, 400))


def test_offloads_do_not_join_the_packets_that_loss_acts_on():
    with local_sides("loss=1%") as sides:
        assert mean_tcp_packet_bytes(*sides) < 1600


def test_multicast_crosses_the_link_and_shares_its_loss():
    with local_sides("rate=10mbit loss=20%") as sides:
        traffic = measure(*sides, count=2000, size=100, target="239.255.0.1")
    assert traffic.loss == pytest.approx(20, abs=chance_margin(20, 2000))


def test_packets_that_compare_clocks_and_arp_go_round_even_a_dead_link():
    with local_sides("rate=1kbit loss=100%") as sides:
        assert measure(*sides, count=100, tos=SPARED_TOS).distinct == 100
        assert measure(*sides, count=10, size=16).distinct == 0


def test_the_two_sides_share_no_memory_and_no_identity():
    with local_sides("loss=1%") as sides:
        output(sides[0].wrap("touch /dev/shm/only-for-publishers"))
        assert "only-for-publishers" not in output(sides[1].wrap("ls /dev/shm")) + output("ls /dev/shm")
        seen = [
            output(side.wrap("readlink /proc/self/ns/ipc; cat /etc/machine-id || true")) for side in sides
        ]
    assert not set(seen[0].split()) & set(seen[1].split())


def test_a_command_keeps_its_folder_its_text_and_its_status(tmp_path):
    folder = tmp_path / "it's $HOME"
    folder.mkdir()
    with local_sides("loss=1%") as sides:
        command = sides[0].wrap("pwd -P; echo '$a \"b\"'; exit 7")
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, f'{folder}\n$a "b"\n')


@pytest.mark.parametrize(("isolate", "interfaces"), [(True, ["lo"]), (False, ["lo", "hub"])])
def test_with_no_link_participants_have_only_loopback_unless_they_ask(isolate, interfaces):
    with open_link(read_testbed("local"), Shaping(), isolate) as link:
        seen = output(link.wrap("sub", "ip -brief link"))
    assert [line.split()[0] for line in seen.splitlines()] == interfaces


def test_the_machine_is_untouched_and_nothing_outlasts_a_killed_worker():
    def state():
        return (
            shell("ip -4 address; ip -brief link | cut -c -16; ip route; tc qdisc; ip netns")
            + Path("/proc/mounts").read_text()
        )

    program = (
        "from tests.links.traffic import local_sides\n"
        "with local_sides('rate=1mbit loss=1%'): print(flush=True); input()"
    )
    before, pipe = state(), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, stdin=pipe, stdout=pipe) as worker:
        assert worker.stdout.readline()
        holders = family(worker.pid)[1:]
        assert len(holders) == 2 and state() == before
        worker.send_signal(signal.SIGKILL)
    until(lambda: not any(_is_alive(holder) for holder in holders))


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_user_with_no_privileges_gets_the_same_link_and_stays_that_user():
    become = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
    require(subprocess.run(f"{become} unshare -Urn true", shell=True).returncode == 0, "no user namespaces")
    program = (
        "import os; from tests.links.traffic import *\n"
        f"os.chdir('/'); os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY})\n"
        "sys.executable = '/usr/bin/python3'  # ours may be in root's home\n"
        "with local_sides('rate=10mbit loss=20%') as sides:\n"
        "    os.system(sides[1].wrap('id -u')); print(measure(*sides, count=2000, size=100).loss)"
    )
    said = output(shlex.join([sys.executable, "-c", program]), cwd=ROOT)
    user, loss = said.split()
    assert int(user) == NOBODY
    assert float(loss) == pytest.approx(20, abs=chance_margin(20, 2000))


@pytest.mark.parametrize("program", ["unshare", "nsenter", "env"])
def test_where_namespaces_do_not_work_a_link_is_refused_and_other_tests_still_run(
    tmp_path, monkeypatch, program
):
    stand_in(tmp_path, monkeypatch, program, "echo 'Operation not permitted' >&2; exit 1")
    reason = refusal(Shaping(loss="1%"))
    assert "Operation not permitted" in reason and "SSH endpoints" in reason
    with pytest.raises(LinkError, match="allow user namespaces"):
        local.split_link(Shaping(loss="1%"))
    assert refusal(Shaping()) is None
    with closing(local.loopback_link()) as link:
        assert output(link.wrap("pub", "echo runs")) == "runs\n"


def test_a_kernel_with_no_netem_is_named_and_still_makes_rate_and_loss(tmp_path, monkeypatch):
    refuse = "case $* in *netem*) echo 'Error: Specified qdisc kind is unknown.' >&2; exit 2 ;; esac"
    stand_in(tmp_path, monkeypatch, "tc", refuse)
    children = family(os.getpid())
    assert "need a kernel with netem" in refusal(Shaping(rate="5mbit", delay="1ms"))
    assert refusal(Shaping(rate="5mbit", loss="1%")) is None
    assert set(family(os.getpid())) <= set(children)


def test_a_link_that_the_kernel_made_otherwise_is_refused(tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, "tc", "case $* in *direct-action*) exit ;; esac")
    assert "loss is 0, not 3" in refusal(Shaping(loss="3%"))


def test_a_missing_program_is_named_with_its_package(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, path: None if name == "tc" else which(name, path=path))
    assert "tc is missing; install iproute2" in refusal(Shaping(rate="5mbit"))

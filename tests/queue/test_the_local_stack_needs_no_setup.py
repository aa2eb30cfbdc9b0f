import json
import os
import pty
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest

import ddsq
from ddsq.errors import InputError
from ddsq.queue.deployment import Deployment
from ddsq.queue.producer import enqueue
from ddsq.store.records import save_campaign
from tests.support.cluster import campaign_of
from tests.support.needs import require
from tests.support.waiting import until, working_in


@pytest.fixture
def submit(tmp_path):
    """Starts `ddsq submit` on real DDS traffic, and returns once a test is being measured."""
    started = []

    def submit(duration_sec, lengths, name="c", measuring=True):
        file = tmp_path / f"{name}.toml"
        space = f"[space]\ndatalen_bytes = {lengths}\nrate_hz = 100"
        file.write_text(f'name = "{name}"\nduration_sec = {duration_sec}\n{space}\n')
        command = [sys.executable, "-m", "ddsq", "submit", file]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        lines = [started[-1].stdout.readline() for _ in range(3)]
        flower = lines[2].removeprefix("Flower: ").strip()
        socket.create_connection(("127.0.0.1", urlsplit(flower).port)).close()  # it is not refused
        if measuring:
            until(lambda: ddsq.status(name).current and working_in(tmp_path / "cache"), poll=0.1)
        return started[-1], flower

    yield submit
    for process in [*working_in(tmp_path), *started]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_ctrl_c_leaves_no_process_and_submitting_again_resumes(submit, tmp_path, cli):
    process, flower = submit(1, [100, 200, 300])
    saved = json.loads((tmp_path / "store/stack/redis.json").read_text())
    services = psutil.Process(process.pid).children()
    listening = {c.laddr.ip for each in services for c in each.net_connections("tcp") if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    assert not any(saved["password"] in " ".join(each.cmdline()) for each in services)

    until(lambda: ddsq.status("c").done, poll=0.1)
    assert b"data-campaign" in urllib.request.urlopen(flower).read()
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert "Traceback" not in process.stdout.read()
    assert not working_in(tmp_path)

    before = json.loads(cli("status", "c", "--json").stdout)
    assert before["done"] >= 1
    again = cli("submit", tmp_path / "c.toml").stdout
    assert f"Queued {before['remaining']} test" in again
    assert "c finished: 3 done, 0 failed" in again
    assert "`ddsq report c`" in again.splitlines()[-1]
    assert not working_in(tmp_path)
    assert set(ddsq.load("c")["workload"]) == {"cyclone"}


def test_services_outlast_the_command_that_started_them_and_end_with_the_last_even_if_it_is_killed(
    submit, tmp_path
):
    first, flower = submit(600, [100], "first")
    second, same_flower = submit(600, [100], "second", measuring=False)
    assert flower == same_flower
    services = psutil.Process(first.pid).children()
    ddsq.cancel("first")
    assert first.wait(60) == 1
    until(lambda: "measuring" in ddsq.status("second").activity, poll=0.2)
    assert all(each.is_running() for each in services)
    assert "stopping" not in (tmp_path / "store/stack/testbed.local.log").read_text()

    next(each for each in services if each.name() == "redis-server").kill()
    until(lambda: "redis-server" in [each.name() for each in psutil.Process(second.pid).children()])
    second.kill()
    until(lambda: not working_in(tmp_path), 30, poll=0.2)


@pytest.mark.parametrize(
    "damaged", ["appendonlydir/*.incr.aof", "appendonlydir/*.manifest", "*/*.rdb", "redis.json"]
)
def test_a_damaged_log_of_redis_is_set_aside_and_the_queue_rebuilt(store, damaged):
    with Deployment() as deployment:
        enqueue(deployment.ledger, store, campaign_of([100, 200]), attended=True)
    [path] = (store.root / "stack").glob(damaged)
    path.write_bytes(path.read_bytes()[:-20] + bytes(4096))  # as after a power cut
    [status] = ddsq.status()
    assert (status.name, status.remaining) == ("c", 2)


def test_flower_opens_the_campaigns_of_a_store_later(store, tmp_path):
    save_campaign(store, campaign_of([100, 200], "earlier"), 2)
    command = [sys.executable, "-m", "ddsq", "flower"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as flower:
        try:
            page = urllib.request.urlopen(flower.stdout.readline().split()[-1]).read()
        finally:
            flower.terminate()
    assert b"earlier" in page
    assert not working_in(tmp_path)


def test_a_testbed_file_that_was_only_found_needs_consent_once(tmp_path, monkeypatch):
    file, campaign = tmp_path / "pis.toml", tmp_path / "c.toml"
    file.write_text('name = "pis"\n[[endpoints]]\nname = "pi"\nhost = "pi.invalid"\nreboot = "true"\n')
    with pytest.raises(InputError, match="--testbed"):
        Deployment().find_testbed("pis", None, campaign)

    keyboard, terminal = pty.openpty()
    with open(terminal, "r+b", 0), open(terminal, closefd=False) as typed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", typed)
        patch.setattr(sys.stderr, "isatty", lambda: True)
        os.write(keyboard, b"\ny\n")
        with pytest.raises(InputError, match="not agreed"):
            Deployment().find_testbed("pis", None, campaign)
        Deployment().find_testbed("pis", None, campaign)
    os.close(keyboard)
    file.write_text(f"# a comment changes nothing\n{file.read_text()}")
    assert Deployment().find_testbed("pis", None, campaign) == str(file)

    file.write_text(file.read_text().replace('"true"', '"echo another command"'))
    with pytest.raises(InputError, match="not agreed"):
        Deployment().find_testbed("pis", None, campaign)
    Deployment().find_testbed("pis", file, campaign)
    assert Deployment().find_testbed("pis", None, campaign) == str(file)


def test_a_read_only_store_is_named_with_the_way_out(store, tmp_path):
    require(os.geteuid() == 0, "a read-only mount needs root")
    store.root.mkdir()
    (tmp_path / "c.toml").write_text('name = "c"\n[space]\npub_count = 1\n')
    script = 'mount -t tmpfs -o ro none "$DDSQ_DATA"; exec "$0" -m ddsq submit "$1"'
    command = ["unshare", "--mount", "sh", "-ec", script, sys.executable, tmp_path / "c.toml"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert f"cannot write to the store {store.root}: Read-only file system" in said and "DDSQ_DATA" in said


def test_an_impossible_load_is_pointed_out_before_anything_is_measured(tmp_path, cli):
    space = '[space]\ndatalen_bytes = "1MB"\nrate_hz = 10\nlink_rate_mbps = 40\n'
    (tmp_path / "c.toml").write_text(f'name = "c"\n{space}')
    done = cli("submit", tmp_path / "c.toml", "--dry-run", "--name", "other")
    assert "80 Mbit/s" in done.stderr and done.stdout.startswith("other: 1 test")


def test_a_missing_redis_server_gets_one_line_with_its_remedy(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("flower", fails=True).stderr == (
        "error: redis-server is missing; install it with: sudo apt-get install redis-server\n"
    )


def test_nothing_is_queued_or_started_for_a_bad_file(tmp_path, cli):
    (tmp_path / "c.toml").write_text('name = "c"\ntestbed = "pis"\n[space]\npub_count = 1\n')
    assert "there is no file for testbed pis" in cli("submit", tmp_path / "c.toml", fails=True).stderr
    assert "no campaign named c" in cli("pause", "c", fails=True).stderr
    assert not (tmp_path / "store").exists()

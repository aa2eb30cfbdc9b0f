import json
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress

import psutil
import pytest

import ddsq
from tests.support.waiting import until, working_in


@pytest.fixture
def submit(tmp_path):
    """Starts `ddsq submit` on real DDS traffic, and returns once a test is being measured."""
    started = []

    def submit(duration_sec, lengths):
        file = tmp_path / "c.toml"
        file.write_text(f'name = "c"\nduration_sec = {duration_sec}\n[space]\ndatalen_bytes = {lengths}\n')
        command = [sys.executable, "-m", "ddsq", "submit", file]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        lines = [started[-1].stdout.readline() for _ in range(3)]
        until(lambda: ddsq.status("c").current and working_in(tmp_path / "cache"), poll=0.1)
        return started[-1], lines[2].removeprefix("Flower: ").strip()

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
    until(lambda: "Flower:" in (tmp_path / "store/stack/flower.log").read_text())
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
    assert not working_in(tmp_path)
    assert set(ddsq.load("c")["workload"]) == {"cyclone"}


def test_a_killed_redis_is_restarted_and_a_killed_command_takes_its_services_along(submit, tmp_path):
    process, _ = submit(600, [100])

    def redis():
        return [each for each in psutil.Process(process.pid).children() if each.name() == "redis-server"]

    [first] = redis()
    first.kill()
    until(lambda: redis() and redis() != [first])
    process.kill()
    until(lambda: not working_in(tmp_path), 30, poll=0.2)


def test_a_missing_redis_server_gets_one_line_with_its_remedy(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("demo", fails=True).stderr == (
        "error: redis-server is missing; install it with: sudo apt-get install redis-server\n"
    )


def test_nothing_is_queued_or_started_for_a_bad_file(tmp_path, cli):
    (tmp_path / "c.toml").write_text('name = "c"\ntestbed = "pis"\n[space]\npub_count = 1\n')
    assert "there is no file for testbed pis" in cli("submit", tmp_path / "c.toml", fails=True).stderr
    assert "no campaign named c" in cli("pause", "c", fails=True).stderr
    assert not (tmp_path / "store").exists()

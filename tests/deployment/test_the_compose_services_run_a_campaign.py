import base64
import json
import os
import shutil
import ssl
import stat
import subprocess
import urllib.request
from pathlib import Path

import pytest

import ddsq
from ddsq.errors import QueueError
from ddsq.queue.ledger import Ledger
from ddsq.queue.producer import enqueue
from ddsq.queue.status import read_status
from tests.support.cluster import campaign_of
from tests.support.compose import Compose, compose_config, make_secrets
from tests.support.lab import HUB_ADDRESS, Host
from tests.support.needs import ROOT
from tests.support.waiting import family, until


def test_compose_refuses_to_start_without_secrets_and_publishes_only_on_loopback_by_default(tmp_path):
    assert "run make secrets" in compose_config(tmp_path).stderr
    first = make_secrets(tmp_path)
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert first["DDSQ_REDIS_PASSWORD"] != make_secrets(tmp_path / "other")["DDSQ_REDIS_PASSWORD"]
    with pytest.raises(subprocess.CalledProcessError):
        make_secrets(tmp_path)

    services = json.loads(compose_config(tmp_path, check=True).stdout)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert services["testbed"]["profiles"] == ["testbed"]
    assert not {"ports", "container_name"} & services["cpu"].keys()  # either would stop it from scaling
    for service in services.values():
        assert service["restart"] == "unless-stopped"
        dockerfile = (ROOT / service["build"]["dockerfile"]).read_text().splitlines()
        assert any(line.startswith("USER ") and "root" not in line for line in dockerfile)
        copied = [word for line in dockerfile if line.startswith("COPY") for word in line.split()[1:-1]]
        assert all((ROOT / word).exists() for word in copied if not word.startswith("--"))


def test_a_laptop_runs_a_campaign_through_the_services_and_reaches_its_results(
    lab, tmp_path, monkeypatch, cli
):
    server, laptop = tmp_path / "server", tmp_path / "laptop"
    secrets = make_secrets(server, HUB_ADDRESS)
    (server / "data/testbeds").mkdir(parents=True)
    shutil.copy(lab.testbed_file(), server / "data/testbeds/testbed.toml")
    shutil.copytree(server / "client", laptop / ".config/ddsq")
    monkeypatch.chdir(laptop)
    monkeypatch.delenv("DDSQ_DATA")
    monkeypatch.setenv("HOME", str(laptop))
    monkeypatch.setenv(*(laptop / ".config/ddsq/env").read_text().strip().split("=", 1))
    (laptop / "c.toml").write_text(
        'name = "c"\ntestbed = "lab"\nworkload = "perftest"\nduration_sec = 1\n'
        "[space]\ndatalen_bytes = { min = 100, max = 1000, step = 100 }\n"
    )
    pi = Host(9)
    with Compose(server) as compose:
        compose.up("redis")
        until(lambda: compose.is_healthy("redis"))
        compose.up("flower")
        compose.up("testbed", enter=pi.enter)
        for name in ("cpu-1", "cpu-2"):
            compose.up("cpu", name)
        assert "c finished: 10 done, 0 failed" in cli("submit", "c.toml", "--wait").stdout
        assert all(" train c " in compose.log(name) for name in ("cpu-1", "cpu-2"))

        measured = ddsq.load("c")
        predicted = ddsq.predict("c", measured.head(2), metrics=["latency_us"])
        assert predicted["latency_us_mean"].tolist() == pytest.approx(
            measured["latency_us_mean"][:2], rel=0.2
        )
        assert (compose.volume("store") / "datasets/c").is_dir()
        assert not (laptop / "data").exists()
        assert ddsq.submit("c.toml").remaining == 0

        assert compose.is_healthy("flower")
        login = {"Authorization": f"Basic {base64.b64encode(secrets['DDSQ_FLOWER_LOGIN'].encode()).decode()}"}
        request = urllib.request.Request(f"https://{HUB_ADDRESS}:5555/campaigns", headers=login)
        trusting = ssl.create_default_context(cafile=laptop / ".config/ddsq/redis.crt")
        assert b"10 done" in urllib.request.urlopen(request, context=trusting).read()

        with pytest.raises(QueueError, match="CERTIFICATE_VERIFY_FAILED"):
            Ledger(os.environ["DDSQ_REDIS_URL"].partition("?")[0]).await_redis()
        processes = [each for process in compose.processes.values() for each in family(process.pid)]
        visible = [*map(compose.log, compose.processes), *(" ".join(each.cmdline()) for each in processes)]
        for secret in (secrets["DDSQ_REDIS_PASSWORD"], secrets["DDSQ_FLOWER_LOGIN"].partition(":")[2]):
            assert not any(secret in text for text in visible)
    pi.close()


def test_the_pi_runs_its_service_from_the_small_install_over_tls(pi_home, lab, tmp_path):
    server = tmp_path / "server"
    make_secrets(server, HUB_ADDRESS)
    shutil.copytree(server / "client", pi_home / ".config/ddsq")
    shutil.copy(lab.testbed_file(), pi_home / ".config/ddsq/testbed.toml")
    text = (ROOT / "workers/pi/ddsq-testbed.service").read_text().replace("%h", str(pi_home))
    unit = dict(line.split("=", 1) for line in text.splitlines() if "=" in line)
    assignments = [unit["Environment"], *Path(unit["EnvironmentFile"]).read_text().split()]
    env = {"HOME": str(pi_home), "PATH": "/usr/bin:/bin", **dict(each.split("=", 1) for each in assignments)}
    installed = {path.name for path in pi_home.glob(".local/share/ddsq/venv/lib/*/site-packages/*")}
    assert "paramiko" in installed
    assert not installed & {"numpy", "pandas", "pyarrow", "sklearn", "scipy", "flower"}

    with Compose(server) as compose:
        compose.up("redis")
        until(lambda: compose.is_healthy("redis"))
        ledger, campaign = Ledger(env["DDSQ_REDIS_URL"].replace("~", str(pi_home))), campaign_of([100, 200])
        enqueue(ledger, None, campaign)
        with subprocess.Popen(unit["ExecStart"].split(), env=env, cwd=pi_home) as worker:
            try:
                until(lambda: read_status(ledger, "c").done == 2)
            finally:
                worker.terminate()
        assert worker.returncode == 0
        ddsq_there = unit["ExecStart"].split()[0]
        assert (
            "2 done" in subprocess.run([ddsq_there, "status"], env=env, capture_output=True, text=True).stdout
        )


@pytest.fixture
def pi_home(tmp_path):
    """Comes before `lab`, whose network reaches no package index."""
    home = tmp_path / "pi"
    subprocess.run(
        [ROOT / "workers/pi/install", home / ".local/share/ddsq/venv"],
        check=True,
        env={**os.environ, "CC": "false"},
    )
    return home

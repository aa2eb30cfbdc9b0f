"""Follows "The server" of docs/deployment.md with Debian's Docker engine, in a guest, and runs a campaign on it."""

import base64
import os
import re
import ssl
import subprocess
import sys
import urllib.request
from pathlib import Path

import ddsq
from lab import cache, findings, mirror
from lab.images import PATH, base_of
from lab.journal import say
from lab.laptop import open_laptop
from lab.machine import Machine
from lab.manual import blocks
from lab.terminal import Terminal
from tests.support.lab import private_network
from tests.support.waiting import until

DOCKERFILES = ("workers/Dockerfile", "workers/redis/Dockerfile")
CPU_WORKERS = ("ddsq-cpu-1", "ddsq-cpu-2")
CAMPAIGN = """name = "sizes"
testbed = "beside"
duration_sec = 1
[space]
datalen_bytes = ["1KB", "10KB", "100KB"]
rate_hz = [50, 200]
"""


def bring_up(server: Machine) -> Terminal:
    server.await_login()
    server.copy_project()
    server.ssh(f"echo {cache.PASSWORD} | sudo -S adduser pi docker")
    terminal = server.terminal()
    say(terminal.run("docker --version\ndocker compose version"))
    for base in map(base_of, DOCKERFILES):
        archive = f"{cache.MIRROR}/{base.partition(':')[0]}/root.tar"
        terminal.run(f"busybox wget -qO- {archive} | docker import --change 'ENV PATH={PATH}' - {base}")
    (script,) = blocks("deployment.md")["The server"]
    terminal.run("export COMPOSE_ANSI=never BUILDKIT_PROGRESS=plain")
    terminal.run(script.replace("server.example.org", server.address))
    say("Both images are built, and the services started")
    return terminal


def read_page(server: Machine, client: Path) -> str:
    login = re.findall("DDSQ_FLOWER_LOGIN=(.*)", server.ssh("cat ddsq/.env"))[0]
    headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    request = urllib.request.Request(f"https://{server.address}:5555/campaigns", headers=headers)
    trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=client / "redis.crt"))
    with urllib.request.build_opener(trust, urllib.request.ProxyHandler({})).open(request) as page:
        return page.read().decode()


def main(folder: Path) -> None:
    mirror.serve({})
    server = Machine(
        "server", 1, "docker", folder, architecture=cache.HOST_ARCHITECTURE, cores=2, memory_mb=4096
    )
    terminal, client = bring_up(server), folder / "client"
    client.mkdir()
    for name in ("env", "redis.crt"):
        (client / name).write_text(server.ssh(f"cat ddsq/client/{name}"))
    laptop = open_laptop(folder, client)

    (folder / "beside.toml").write_text('name = "beside"\n')
    with (folder / "testbed.log").open("w") as log:
        env = os.environ | {"DDSQ_DATA": str(folder / "spool")}
        subprocess.Popen(
            ["ddsq", "worker", "testbed", folder / "beside.toml"], env=env, stdout=log, stderr=log
        )
    until(lambda: terminal.run("docker compose ps").count("(healthy)") == 2, 600, poll=10)
    say(terminal.run("docker compose ps --format 'table {{.Name}}\\t{{.Status}}'"))
    (folder / "laptop/sizes.toml").write_text(CAMPAIGN)
    laptop.run("set -a; . ~/.config/ddsq/env; set +a\nddsq submit sizes.toml --wait")
    status = ddsq.status("sizes")
    say(f"sizes {status.state}: {status.counts}")
    measured = ddsq.load("sizes")
    assert (status.state, len(measured)) == ("finished", 6)
    assert (ddsq.predict("sizes", measured, metrics=["latency_us"])["latency_us_mean"] > 0).all()
    assert "sizes" in read_page(server, client)
    findings.check_all_worked({name: server.ssh(f"docker logs {name} 2>&1") for name in CPU_WORKERS})

    terminal.run("docker compose down\ndocker compose up -d")
    assert until(lambda: ddsq.status("sizes").done, 600, poll=5) == 6
    assert until(lambda: len(ddsq.load("sizes")), 600, poll=5) == 6
    say("After `docker compose down` and `up`, the queue and the results are still there")


if __name__ == "__main__":
    with private_network():
        main(Path(sys.argv[1]))

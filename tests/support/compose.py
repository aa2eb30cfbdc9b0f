"""Runs the services of docker-compose.yml as processes, with no Docker engine.

docker-compose itself reads the file. Each service gets its own command and environment, and a mount namespace
in which it sees only its own volumes and `redis` names the server.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.lab import HUB_ADDRESS
from tests.support.needs import ROOT, require
from tests.support.waiting import signal_family


def tool(name):
    path = shutil.which(name, path=f"{ROOT / '.tools/bin'}:{os.environ['PATH']}")
    require(path, f"{name} is missing; `make test` gets it from conda-forge if micromamba is installed")
    return path


def make_secrets(folder, *server):
    folder.mkdir(exist_ok=True)
    subprocess.run([ROOT / "workers/make-secrets", *server], cwd=folder, check=True, capture_output=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def compose_config(folder, **options):
    """As `docker compose config` reads the file with the .env in `folder`."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [tool("docker-compose"), "--profile", "testbed", "config", "--format", "json"]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env={"HOME": str(folder)}, **options
    )


class Compose:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}
        self.services = json.loads(compose_config(folder, check=True).stdout)["services"]
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{HUB_ADDRESS} redis\n")

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        for name in list(self.processes):
            self.kill(name)
            if kind:
                print(f"--- {name}\n{self.log(name)[-3000:]}")

    def volume(self, name):
        return self.folder / "volumes" / name

    def up(self, service, name=None, enter=(), program_folder=None):
        """`enter` puts it in another network namespace, and `program_folder` gives it another install of ddsq."""
        name = name or service
        with (self.folder / f"{name}.log").open("a") as log:
            call = self._call(service, name, self.services[service]["command"], enter, program_folder)
            self.processes[name] = subprocess.Popen(**call, stdout=log, stderr=log)

    def is_healthy(self, service):
        kind, *words = self.services[service]["healthcheck"]["test"]
        call = self._call(service, service, ["sh", "-c", *words] if kind == "CMD-SHELL" else words)
        return subprocess.run(**call, capture_output=True).returncode == 0

    def kill(self, name):
        if self.processes[name].poll() is None:
            signal_family(self.processes[name].pid, signal.SIGKILL)
        self.processes[name].wait()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _call(self, service, name, command, enter=(), program_folder=None):
        settings = self.services[service]
        steps = [
            ["mount", "--bind", self.folder / "hosts", "/etc/hosts"],
            ["mount", "-t", "tmpfs", "srv", "/srv"],
        ]
        for volume in settings.get("volumes", []):
            source = Path(volume["source"]) if volume["type"] == "bind" else self.volume(volume["source"])
            source.mkdir(parents=True, exist_ok=True)
            steps += [["mkdir", volume["target"]], ["mount", "--bind", source, volume["target"]]]
        if self.volume("").exists():
            steps.append(["mount", "-t", "tmpfs", "hidden", self.volume("")])
        steps += [["cd", settings.get("working_dir", "/srv")], ["exec", *command]]
        script = "; ".join(shlex.join(map(str, step)) for step in steps)
        path = f"{program_folder or Path(sys.executable).parent}:{ROOT / 'workers/redis'}:/usr/bin:/bin"
        env = {"PATH": path, "HOME": str(self.folder / "homes" / name), **settings["environment"]}
        return {"args": [*enter, "unshare", "--mount", "sh", "-ec", script], "env": env}

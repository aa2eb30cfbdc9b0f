"""Builds the Dockerfiles with buildah, on stand-ins for their base images, and runs the services in them."""

import os
import re
import subprocess
from pathlib import Path

from lab import cache
from lab.manual import ROOT
from tests.support.compose import Compose
from tests.support.lab import shell

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def base_of(dockerfile: str) -> str:
    return re.findall(r"^FROM (\S+)", (ROOT / dockerfile).read_text(), re.MULTILINE)[0]


class Buildah:
    def __init__(self, folder: Path) -> None:
        self._log = folder / "buildah.log"
        self.command = ["buildah", "--root", folder / "containers", "--runroot", "/run/containers"]
        self.command += ["--storage-driver", "overlay"]
        settings = folder / "containers.conf"
        settings.write_text(f'[network]\nnetwork_config_dir = "{folder / "networks"}"\n')
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder)}
        self.env |= {"CONTAINERS_CONF": str(settings), "BUILDAH_ISOLATION": "chroot"}
        # It writes to these whatever it is told. The mounts are in the lab's own namespace.
        shell("for folder in /run /var/lib /var/cache; do mount -t tmpfs none $folder; done")

    def __call__(self, *arguments: object) -> str:
        with self._log.open("a") as log:
            command = [*self.command, *map(str, arguments)]
            done = subprocess.run(command, env=self.env, stdout=subprocess.PIPE, stderr=log, text=True)
            log.write(done.stdout)
        assert done.returncode == 0, f"buildah {arguments[0]} failed:\n{self._log.read_text()[-3000:]}"
        return done.stdout.strip()

    def build(self, dockerfile: str) -> str:
        """Returns the image's id."""
        base = base_of(dockerfile)
        standin = self("from", "scratch")
        self("add", "--quiet", standin, cache.FOLDER / base.partition(":")[0] / "root.tar", "/")
        self("config", "--env", f"PATH={PATH}", standin)
        self("commit", "--quiet", "--rm", standin, f"docker.io/library/{base}")
        built = self("build", "--pull-never", "--format", "docker", "--file", ROOT / dockerfile, ROOT)
        return built.splitlines()[-1]


class Containers(Compose):
    """The services of docker-compose.yml, each in a container of its image, on the lab's own network."""

    def __init__(self, folder: Path, buildah: Buildah) -> None:
        super().__init__(folder)
        self._buildah, self._containers = buildah, {}
        self.images = build_all(self.services, buildah)

    def _call(self, service: str, name: str, command: list[str], *_: object) -> dict:
        settings, buildah = self.services[service], self._buildah
        if name not in self._containers:
            self._containers[name] = buildah("from", "--pull-never", self.images[service])
        options = [f"--volume={self.folder / 'hosts'}:/etc/hosts"]
        options += [f"--env={variable}={value}" for variable, value in settings["environment"].items()]
        for volume in settings.get("volumes", []):
            source = self.volume(volume["source"])
            if not source.exists():  # Docker makes a volume as a copy of the image's folder, owner included
                source.parent.mkdir(exist_ok=True)
                original = buildah("mount", self._containers[name]) + volume["target"]
                subprocess.run(["cp", "-a", original, source], check=True)
            options.append(f"--volume={source}:{volume['target']}")
        return {
            "args": [*buildah.command, "run", *options, self._containers[name], *command],
            "env": buildah.env,
        }


def build_all(services: dict, buildah: Buildah) -> dict[str, str]:
    """Each service's image."""
    dockerfiles = {name: settings["build"]["dockerfile"] for name, settings in services.items()}
    built = {dockerfile: buildah.build(dockerfile) for dockerfile in set(dockerfiles.values())}
    return {name: built[dockerfile] for name, dockerfile in dockerfiles.items()}

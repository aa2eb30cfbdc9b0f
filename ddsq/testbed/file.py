"""The testbed file: hosts, keys and shell commands. It stays on the machine that runs the testbed worker."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from ddsq.errors import InputError
from ddsq.files import cache_folder
from ddsq.spec.endpoint import EndpointSettings
from ddsq.spec.settings import MisplacedError, Name, Settings, read_settings
from ddsq.spec.units import SECONDS, quantity

LOCAL = "local"
Seconds = Annotated[float, Field(gt=0), BeforeValidator(lambda value: quantity(value, SECONDS))]


class Testbed(Settings):
    """Endpoints that run one test at a time."""

    version: Literal[1] = 1
    name: Name
    endpoints: Annotated[list[EndpointSettings], Field(min_length=1, max_length=200)]
    notify: list[SecretStr] = Field(default_factory=list)  # Apprise URLs
    domain: Annotated[int, Field(ge=0, le=200)] = 1
    unicast_discovery: bool = False  # for Perftest where multicast does not pass
    ssh_config: str | None = None
    known_hosts: str | None = None
    ssh_timeout_sec: Seconds = 15
    boot_timeout_sec: Seconds = 180
    discovery_timeout_sec: Seconds | None = None

    @property
    def lock_path(self) -> Path:
        """Held by whichever process of this machine is using the testbed."""
        return cache_folder() / f"{self.name}.lock"

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        names = [endpoint.name for endpoint in self.endpoints]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise MisplacedError(["endpoints", position, "name"], f"two endpoints are named {name}")
        for side in ("pub", "sub"):
            if not any(endpoint.role in (side, "all") for endpoint in self.endpoints):
                raise MisplacedError(["endpoints"], f'no endpoint has the role "{side}" or "all"')
        return self


def read_testbed(path: str | Path) -> Testbed:
    """`local` names the built-in testbed. Raises InputError, naming the line of each mistake."""
    if str(path) == LOCAL:
        return _local_testbed()
    testbed = read_settings(path, Testbed)
    if testbed.name == LOCAL:
        raise InputError(f"{path}: name: {LOCAL} is the built-in testbed; choose another name")
    return testbed


def _local_testbed() -> Testbed:
    """Processes on this machine's loopback, with no reboot."""
    workdir = str(cache_folder() / LOCAL)
    here = EndpointSettings(name=LOCAL, host="localhost", reboot="", python=sys.executable, workdir=workdir)
    notify = [SecretStr(url) for url in os.environ.get("DDSQ_NOTIFY", "").split()]
    domain = 1 + os.getuid() % 100  # users of one machine do not compete for ports
    return Testbed(name=LOCAL, endpoints=[here], notify=notify, domain=domain, unicast_discovery=True)

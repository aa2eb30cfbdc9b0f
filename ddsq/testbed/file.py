"""The testbed file: hosts, keys and shell commands. It stays on the machine that runs the testbed worker."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, SecretStr, model_validator

from ddsq.campaign.campaign import LOCAL
from ddsq.errors import InputError
from ddsq.files import cache_folder
from ddsq.spec.endpoint import EndpointSettings, Seconds
from ddsq.spec.settings import MisplacedError, Name, Settings, read_toml, validate
from ddsq.workloads.base import Workload
from ddsq.workloads.command.definition import WorkloadDefinition
from ddsq.workloads.command.workload import CommandWorkload
from ddsq.workloads.registry import built_in_workloads

__all__ = ["LOCAL", "Testbed", "read_testbed"]


class Testbed(Settings):
    """Endpoints that run one test at a time. With none, the tests run on this machine."""

    version: Literal[1] = 1
    name: Name
    endpoints: Annotated[list[EndpointSettings], Field(min_length=1, max_length=200)] = Field(
        default_factory=lambda: [EndpointSettings(name=LOCAL)]
    )
    definitions: list[WorkloadDefinition] = Field(default_factory=list, alias="workloads")
    notify: list[SecretStr] = Field(default_factory=list)  # Apprise URLs
    domain: Annotated[int, Field(ge=0, le=200)] = 1
    unicast_discovery: bool = False  # for Perftest where multicast does not pass
    host_network: bool = False  # for a local program that must reach something beyond the test
    ssh_config: str | None = None
    known_hosts: str | None = None
    ssh_timeout_sec: Seconds = 15
    boot_timeout_sec: Seconds = 180
    discovery_timeout_sec: Seconds | None = None

    _own_workloads: dict[str, Workload] = PrivateAttr(default_factory=dict)

    @property
    def is_local(self) -> bool:
        """Whether it runs on this machine, with no SSH."""
        return self.endpoints[0].is_local

    @property
    def lock_path(self) -> Path:
        """Held by whichever process of this machine is using the testbed. Local ones share their machine."""
        return cache_folder() / f"{LOCAL if self.is_local else self.name}.lock"

    def workloads(self) -> dict[str, Workload]:
        """The built-in ones and the file's own, by name."""
        return {**built_in_workloads(), **self._own_workloads}

    @model_validator(mode="after")
    def _check_endpoints(self) -> Self:
        names = [endpoint.name for endpoint in self.endpoints]
        for position, endpoint in enumerate(self.endpoints):
            if endpoint.name in names[:position]:
                raise MisplacedError(
                    ["endpoints", position, "name"], f"two endpoints are named {endpoint.name}"
                )
            if endpoint.is_local and len(names) > 1:
                raise MisplacedError(
                    ["endpoints", position], "`host` is missing; only a lone endpoint can be this machine"
                )
        for side in ("pub", "sub"):
            if not any(endpoint.role in (side, "all") for endpoint in self.endpoints):
                raise MisplacedError(["endpoints"], f'no endpoint has the role "{side}" or "all"')
        return self

    @model_validator(mode="after")
    def _check_workloads(self) -> Self:
        taken = set(built_in_workloads())
        for position, definition in enumerate(self.definitions):
            if definition.name in taken:
                raise MisplacedError(
                    ["workloads", position, "name"], f"there already is a workload {definition.name}"
                )
            taken.add(definition.name)
        return self

    @model_validator(mode="after")
    def _fit_this_machine(self) -> Self:
        # Users of one machine do not compete for ports, and its loopback may carry no multicast.
        local = {"domain": 1 + os.getuid() % 100, "unicast_discovery": True}
        if self.is_local:
            for key in local.keys() - self.model_fields_set:
                object.__setattr__(self, key, local[key])
        return self


def read_testbed(path: str | Path) -> Testbed:
    """`local` names the built-in testbed. Raises InputError, naming the line of each mistake."""
    if str(path).lower() == LOCAL:
        return Testbed(
            name=LOCAL, notify=[SecretStr(url) for url in os.environ.get("DDSQ_NOTIFY", "").split()]
        )
    table, text = read_toml(path)
    if not any(key.lower() == "name" for key in table):
        raise InputError(f'{path}: name: this key is missing; put a line such as name = "lab" at the top')
    testbed = validate(table, Testbed, str(path), text)
    if testbed.name.lower() == LOCAL:
        raise InputError(f"{path}: name: {LOCAL} is the built-in testbed; choose another name")
    for definition in testbed.definitions:
        try:
            workload = CommandWorkload(definition, Path(path).resolve().parent, built_in_workloads())
        except InputError as error:
            raise InputError(f"{path}: workload {definition.name}: {error}") from None
        testbed._own_workloads[definition.name] = workload
    return testbed

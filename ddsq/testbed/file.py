"""The testbed file: hosts, keys and shell commands. It stays on the machine that runs the testbed worker."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from ddsq.campaign.settings import MisplacedError, Name, Settings, plain, read_settings
from ddsq.campaign.units import SECONDS, quantity

Seconds = Annotated[float, Field(gt=0), BeforeValidator(lambda value: quantity(value, SECONDS))]
Host = Annotated[str, Field(pattern=r"^[A-Za-z0-9_:][A-Za-z0-9_.:%-]*$")]
Command = Annotated[str, BeforeValidator(lambda value: "" if value is False else value)]


class EndpointSettings(Settings):
    """One SSH host. What is left out comes from the user's SSH config."""

    name: Name
    host: Host
    role: Annotated[Literal["pub", "sub", "all"], BeforeValidator(plain)] = "all"
    user: Annotated[str, Field(pattern=r"^[\w][\w.@-]*$")] | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    key: str | None = None
    interface: Annotated[str, Field(pattern=r"^\w[\w.@-]*$")] | None = None  # default: the one SSH arrives on
    reboot: Command = "sudo -n reboot"  # run on the endpoint; false for none
    power_cycle: SecretStr | None = None  # run beside the worker; it may hold a smart plug's password
    perftest: str = "perftest_cpp"
    python: str = "python3"
    workdir: str = "~/.cache/ddsq"


class Testbed(Settings):
    """Endpoints that run one test at a time."""

    version: Literal[1] = 1
    name: Name
    endpoints: Annotated[list[EndpointSettings], Field(min_length=1, max_length=200)]
    notify: list[SecretStr] = Field(default_factory=list)  # Apprise URLs
    domain: Annotated[int, Field(ge=0, le=200)] = 1
    ssh_config: str | None = None
    ssh_timeout_sec: Seconds = 10
    boot_timeout_sec: Seconds = 180
    discovery_timeout_sec: Seconds = 120

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        if self.name == "local":
            raise MisplacedError(["name"], "'local' is the built-in testbed; choose another name")
        names = [endpoint.name for endpoint in self.endpoints]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise MisplacedError(["endpoints", position, "name"], f"two endpoints are named {name}")
        for side in ("pub", "sub"):
            if not any(endpoint.role in (side, "all") for endpoint in self.endpoints):
                raise MisplacedError(["endpoints"], f'no endpoint has the role "{side}" or "all"')
        return self


def read_testbed(path: str | Path) -> Testbed:
    """Raises InputError, naming the line of each mistake."""
    return read_settings(path, Testbed)

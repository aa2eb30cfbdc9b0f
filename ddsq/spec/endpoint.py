"""One host of a testbed, as the testbed file describes it."""

import sys
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from ddsq.files import cache_folder
from ddsq.spec.settings import MisplacedError, Name, Settings, plain
from ddsq.spec.units import SECONDS, quantity

Host = Annotated[str, Field(pattern=r"^[A-Za-z0-9_:][A-Za-z0-9_.:%-]*$")]
Command = Annotated[str, BeforeValidator(lambda value: "" if value is False else value)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(lambda value: quantity(value, SECONDS))]


class EndpointSettings(Settings):
    """One SSH host; what is left out comes from the user's SSH config. With no `host`, this machine."""

    name: Name
    host: Host | None = None
    role: Annotated[Literal["pub", "sub", "all"], BeforeValidator(plain)] = "all"
    user: Annotated[str, Field(pattern=r"^[\w][\w.@-]*$")] | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    key: str | None = None
    interface: Annotated[str, Field(pattern=r"^\w[\w.@-]*$")] | None = None  # default: the one SSH arrives on
    reboot: Command = "sudo -n reboot"  # run on the endpoint; false for none
    power_cycle: SecretStr | None = None  # run beside the worker; it may hold a smart plug's password
    perftest: str = "perftest_cpp"
    python: str = "python3"
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field(default_factory=dict)
    workdir: str = "~/.cache/ddsq"

    @property
    def is_local(self) -> bool:
        return self.host is None

    @model_validator(mode="after")
    def _fit_this_machine(self) -> Self:
        if not self.is_local:
            return self
        for key in ("user", "port", "key", "interface", "reboot", "power_cycle"):
            if key in self.model_fields_set and getattr(self, key):
                raise MisplacedError([key], "this needs a `host`; an endpoint without one is this machine")
        local = {"reboot": "", "python": sys.executable, "workdir": str(cache_folder() / "local")}
        for key in local.keys() - self.model_fields_set:
            object.__setattr__(self, key, local[key])
        return self

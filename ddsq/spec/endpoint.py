"""One host of a testbed, as the testbed file describes it."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from ddsq.spec.settings import Name, Settings, plain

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
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field(default_factory=dict)
    workdir: str = "~/.cache/ddsq"

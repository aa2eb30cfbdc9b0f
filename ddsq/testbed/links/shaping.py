"""Shapes one interface, and checks what the kernel made of it."""

import re
from collections.abc import Callable
from importlib import resources

from ddsq.errors import TestbedError
from ddsq.spec.link import Shaping
from ddsq.testbed.links import commands, kernel
from ddsq.testbed.links.base import LinkError, ScriptRunner

SHELL_FUNCTIONS = resources.files("ddsq.testbed.links").joinpath("link.sh").read_text("utf-8")
_KERNEL_LACKS = re.compile(
    "kind is unknown|Unknown device type|classifier not found|Failed to load TC action|not supported"
)


def shape(
    runner: ScriptRunner,
    name: str,
    shaping: Shaping,
    ssh_port: int | None = None,
    prelude: Callable[[commands.Interface], str] = lambda interface: "true",
) -> None:
    """Shape the interface `name`. `prelude` gives shell that runs just before the first change.

    Raises LinkError if the kernel lacks a part of the link, and TestbedError for what a user can mend.
    """
    what, show = f"make the link {shaping.label}", kernel.state_script(name)
    before = kernel.parse_state(runner.run(what, f"needs_iproute && {show}"))
    steps = commands.make(shaping, before.interface, ssh_port)
    if queue := kernel.obstacle(before, steps):
        raise TestbedError(
            f"{runner.name}: cannot {what}: {name} has a queue that ddsq did not make ({queue}); "
            "remove it with `tc qdisc del`, or name another `interface`"
        )
    script = " &&\n".join([prelude(before.interface), *(f"link_step {step}" for step in steps), show])
    try:
        after = kernel.parse_state(runner.run(what, script))
    except TestbedError as error:
        if _KERNEL_LACKS.search(str(error)):
            raise LinkError(f"{runner.name}: cannot {what}: {_missing_modules(str(error))}") from None
        raise
    if problem := kernel.mismatch(shaping, after):
        raise LinkError(f"{runner.name}: the link {shaping.label} did not take effect: {problem}")


def _missing_modules(said: str) -> str:
    """From the command that failed, which `said` quotes."""
    for word, module in {"netem": "sch_netem", "ifb": "ifb", "mirred": "act_mirred"}.items():
        if f" {word}" in said:
            return (
                f"delay, jitter, duplication and corruption need a kernel with netem, and this one lacks {module}; "
                "install the kernel's extra modules, or ask for rate and loss only"
            )
    failure = said.partition("`")[2]
    return f"the kernel lacks one of sch_htb, sch_tbf, sch_ingress, cls_u32 and cls_bpf, since `{failure}"

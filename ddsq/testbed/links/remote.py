"""A link between SSH endpoints: each shapes the interface that carries the test."""

import shlex

from ddsq.spec.link import Shaping
from ddsq.testbed.links import commands
from ddsq.testbed.links.base import Link, LinkEnd, LinkError
from ddsq.testbed.links.shaping import shape

GRACE_SEC = 30  # between shaping an endpoint and starting its participants
_EVERYTHING = Shaping.parse("rate=1mbit delay=1ms jitter=1ms loss=1% duplication=1% corruption=1%")


class RemoteLink(Link):
    def __init__(self, shaping: Shaping) -> None:
        self.shaping = shaping

    def apply(self, endpoint: LinkEnd, lifetime_sec: float) -> None:
        def count_down(interface: commands.Interface) -> str:
            former = interface.name
            if commands.acts_on_single_packets(self.shaping):
                former += " " + commands.offload_words(interface, interface.offloads)
            return f"unshape_after {lifetime_sec + GRACE_SEC:.0f} {shlex.quote(former)}"

        _refuse_own_machine(endpoint)
        name = endpoint.facts["interface"]
        endpoint.run("remove an earlier link", f"unshape && remove_queues {name}")
        shape(endpoint, name, self.shaping, int(endpoint.facts["ssh_port"]), count_down)


def check_endpoint(endpoint: LinkEnd) -> str:
    """Whether sudo allows every command of a link. Changes nothing. Raises TestbedError with the remedy."""
    _refuse_own_machine(endpoint)
    name = endpoint.facts["interface"]
    interface = commands.Interface(name, 1500, {"gso_max_segs": 65535})
    steps = commands.make(_EVERYTHING, interface, int(endpoint.facts["ssh_port"]))
    steps += [f"tc qdisc del dev {name} {place}" for place in ("root", "ingress")]
    steps.append(f"ip link del dev {commands.DELAY_DEVICE}")
    script = [
        "needs_iproute || exit",
        'as_root() { [ "$(id -u)" = 0 ] || sudo -n -l "$@" || { echo sudo refuses; return 1; }; }',
        *(f"link_step {step} || exit" for step in steps),
        "[ -d /sys/module/sch_netem ] || modinfo sch_netem >/dev/null 2>&1 || echo no netem",
    ]
    # In a subshell, so that the stand-in for as_root ends with it.
    said = endpoint.run("make a link, should a campaign ask for one", "(\n" + "\n".join(script) + "\n)")
    return "rate and loss; no netem was found for the rest" if b"no netem" in said else "any link"


def _refuse_own_machine(endpoint: LinkEnd) -> None:
    if endpoint.is_this_machine:
        raise LinkError(
            f"{endpoint.name} is the machine that ddsq runs on, and is never shaped; "
            "the testbed `local` makes a link without touching this machine's network"
        )

"""A link between SSH endpoints: each shapes the interface that carries the test."""

import shlex
from collections.abc import Sequence

from ddsq.spec.link import Shaping
from ddsq.testbed.links import commands
from ddsq.testbed.links.base import Link, LinkEnd, LinkError
from ddsq.testbed.links.shaping import shape

GRACE_SEC = 30  # between shaping an endpoint and starting its participants


class RemoteLink(Link):
    def __init__(self, shaping: Shaping) -> None:
        self.shaping = shaping

    def check_crossed(self, endpoints: Sequence[LinkEnd]) -> None:
        if len(endpoints) > 1 and len({each.facts["address"] for each in endpoints}) == 1:
            raise LinkError(
                f"all participants would run on the machine of {endpoints[0].name}, so no traffic would cross the "
                f'link {self.shaping.label}; give one machine the role "pub" and another "sub"'
            )

    def apply(self, endpoint: LinkEnd, lifetime_sec: float) -> None:
        def count_down(interface: commands.Interface) -> str:
            former = interface.name
            if commands.acts_on_single_packets(self.shaping):
                former += " " + commands.offload_words(interface, interface.offloads)
            return f"unshape_after {lifetime_sec + GRACE_SEC:.0f} {shlex.quote(former)}"

        if endpoint.is_this_machine:
            raise LinkError(
                f"{endpoint.name} is the machine that ddsq runs on, and is never shaped; "
                "the testbed `local` makes a link without touching this machine's network"
            )
        name = endpoint.facts["interface"]
        shape(endpoint, name, self.shaping, int(endpoint.facts["ssh_port"]), count_down)

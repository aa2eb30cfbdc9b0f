"""The network link between publishers and subscribers, on this machine or between SSH endpoints.

`commands` says how a link is made, `kernel` reads it back, and `shaping` does both on one interface.
`local` and `remote` differ only in where that interface is.
"""

from collections.abc import Iterator, Sized
from contextlib import closing, contextmanager
from typing import Protocol

from ddsq.spec.link import Shaping
from ddsq.testbed.links.base import Link, LinkError
from ddsq.testbed.links.local import loopback_link, refusal, split_link
from ddsq.testbed.links.remote import RemoteLink
from ddsq.testbed.links.shaping import SHELL_FUNCTIONS

__all__ = ["SHELL_FUNCTIONS", "Link", "LinkError", "open_link", "refusal"]


class Linkable(Protocol):
    """What a link needs to know of a testbed."""

    @property
    def name(self) -> str: ...

    @property
    def is_local(self) -> bool: ...

    @property
    def endpoints(self) -> Sized: ...


@contextmanager
def open_link(testbed: Linkable, shaping: Shaping, isolate: bool = True) -> Iterator[Link]:
    """The link of one run. Raises LinkError if this testbed cannot have it.

    Unless `isolate` is false, a local test that has no link is kept off the machine's network all the same.
    """
    if not shaping.configuration:
        link = loopback_link() if testbed.is_local and isolate else Link()
    elif testbed.is_local:
        link = split_link(shaping)
    elif len(testbed.endpoints) == 1:
        raise LinkError(
            f"{testbed.name} has one endpoint, so no traffic would cross the link {shaping.label}; "
            "add a second endpoint, or use the testbed `local`"
        )
    else:
        link = RemoteLink(shaping)
    with closing(link):
        yield link

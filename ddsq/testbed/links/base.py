"""What a run asks of its link."""

from collections.abc import Sequence
from typing import Protocol

from ddsq.workloads.base import ImpossibleTestError


class LinkError(ImpossibleTestError):
    """The testbed cannot make this link, and waiting will not change that."""


class ScriptRunner(Protocol):
    """A machine or namespace whose shell has `as_root` and the functions of link.sh."""

    name: str

    def run(self, what: str, script: str) -> bytes:
        """The script's stdout. Raises TestbedError, in which `what` completes "cannot ..."."""


class LinkEnd(ScriptRunner, Protocol):
    """An endpoint, as a link sees it."""

    facts: dict[str, str]

    @property
    def is_this_machine(self) -> bool: ...


class Link:
    """The network as it is. Subclasses shape it, or make one of their own."""

    def check_crossed(self, endpoints: Sequence[LinkEnd]) -> None:
        """Raises LinkError if participants on these endpoints, one for each, would all go round the link."""

    def apply(self, endpoint: LinkEnd, lifetime_sec: float) -> None:
        """Make this endpoint's part of the link. It lasts until `unshape`, and at most `lifetime_sec`."""

    def address(self, endpoint: LinkEnd, side: str) -> str:
        """Where the participants of `side`, pub or sub, are reached on this endpoint."""
        return endpoint.facts["address"]

    def interface(self, endpoint: LinkEnd, side: str) -> str:
        return endpoint.facts["interface"]

    def wrap(self, side: str, command: str) -> str:
        """Shell that runs `command` on its side of the link, in the same folder and process group."""
        return command

    def close(self) -> None:
        """Let go of what was made on this machine."""

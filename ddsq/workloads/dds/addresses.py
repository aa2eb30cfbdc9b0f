"""The part of a test's profile that belongs to the testbed, and is left out of an exported one."""

from collections.abc import Sequence
from typing import NamedTuple

from ddsq.workloads.base import Network, Site

#: Beyond it, the ports belong to the next domain.
LAST_PARTICIPANT_INDEX = 119


class Addresses(NamedTuple):
    own: str
    peers: Sequence[str]
    tag: str
    last_index: int  #: of the participants that are sought at each peer

    @classmethod
    def of(cls, site: Site, network: Network) -> "Addresses":
        """It leaves room for other DDS programs on the endpoint."""
        last_index = min(LAST_PARTICIPANT_INDEX, len(network.address_of) + 16)
        return cls(site.address, list(dict.fromkeys(network.addresses)), network.tag, last_index)

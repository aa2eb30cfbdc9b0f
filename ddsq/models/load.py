"""What a configuration asks of the network, where a dataset declares the standard parameters."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.encoding import numbers
from ddsq.spec.declarations import in_topic
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.parameters import Parameter
from ddsq.spec.standard import DATALEN_BYTES, MULTICAST, PUB_COUNT, RATE_HZ, RELIABILITY, SUB_COUNT

#: The most that one UDP datagram carries over IPv4. A longer message is split by the middleware.
DATAGRAM_BYTES = 65_507
PACKET_BYTES = 1500
REGIMES = np.array(list(product((0, 1), repeat=3)))  # reliable, multicast, paced
SIZES = (DATALEN_BYTES, PUB_COUNT, SUB_COUNT)
_SIZE_NAMES = {parameter.name for parameter in SIZES}
_OTHERS = (RATE_HZ, RELIABILITY, MULTICAST, *(LINK_PARAMETERS[key] for key in ("rate", "delay", "loss")))
LOAD_PARAMETERS = (*SIZES, *_OTHERS)


def has_load(frame: pd.DataFrame, topic: str) -> bool:
    name = in_topic(topic, DATALEN_BYTES.name)
    return name in frame and pd.api.types.is_numeric_dtype(frame[name])


class Load(NamedTuple):
    """One topic's, for n configurations. A rate of 0 is unlimited, as in the parameters."""

    length: np.ndarray
    publishers: np.ndarray
    subscribers: np.ndarray
    rate_hz: np.ndarray
    reliable: np.ndarray
    multicast: np.ndarray
    link_rate_mbps: np.ndarray
    link_delay_ms: np.ndarray
    link_loss_percent: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, topic: str) -> "Load":
        """What `frame` lacks has its standard default."""
        return cls(*(load_column(frame, topic, parameter) for parameter in LOAD_PARAMETERS))

    def take(self, rows: np.ndarray | slice) -> "Load":
        return Load(*(column[rows] for column in self))

    @property
    def regime(self) -> np.ndarray:
        """The row of REGIMES."""
        return (4 * (self.reliable > 0) + 2 * (self.multicast > 0) + (self.rate_hz > 0)).astype(np.intp)

    @property
    def copies(self) -> np.ndarray:
        """Under unicast a message goes on the wire once for each subscriber."""
        return np.where(self.multicast > 0, 1, self.subscribers)

    @property
    def wire_sec(self) -> np.ndarray:
        """How long the link takes to carry all the copies of a message; 0 if it is unlimited."""
        limit = np.where(self.link_rate_mbps > 0, self.link_rate_mbps, np.inf)
        return 8e-6 * self.length * self.copies / limit

    @property
    def utilisation(self) -> np.ndarray:
        """The share of the link's rate that a paced load offers; 0 if either is unlimited."""
        return self.wire_sec * self.rate_hz * self.publishers

    @property
    def packets_lost(self) -> np.ndarray:
        """For each message, on average."""
        return np.ceil(self.length / PACKET_BYTES) * self.link_loss_percent / 100


def load_column(frame: pd.DataFrame, topic: str, parameter: Parameter) -> np.ndarray:
    """One of LOAD_PARAMETERS: the topic's own, or else the one that all topics share."""
    default = float(parameter.default or 0)
    for name in (in_topic(topic, parameter.name), parameter.name):
        if name in frame.columns and pd.api.types.is_numeric_dtype(column := frame[name]):
            values = numbers(column)
            values = np.where(np.isnan(values), default, values)
            if parameter.type == "category":
                return values.clip(0, 1, out=values)
            return np.maximum(values, 1 if parameter.name in _SIZE_NAMES else 0, out=values)
    return np.broadcast_to(default, len(frame))

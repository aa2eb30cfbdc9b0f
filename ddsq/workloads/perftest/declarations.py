"""The parameters and metrics of RTI Perftest."""

from collections.abc import Mapping
from typing import Any

from ddsq.spec import standard
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import Parameter, Role

LARGE_DATA_BYTES = 64_900  # about the most that one UDP message carries
#: The word that `-transport` takes for each. Without that flag, Perftest uses UDP and shared memory together.
TRANSPORT_FLAGS = {"udp": "UDPv4", "shared_memory": "SHMEM", "tcp": "TCP", "udp_and_shared_memory": None}

TRANSPORT = Parameter(
    name="transport",
    default="udp",
    choices={name: name for name in TRANSPORT_FLAGS},
    spellings={"udpv4": "udp", "shmem": "shared_memory", "shm": "shared_memory"},
    type="category",
)
BATCHING = Parameter.model_validate(
    {
        "name": "batching",
        "description": "Several messages travel together, if at least two fit into a batch.",
        "type": "boolean",
        "default": 0,
        "search": [1],
    }
)
BATCH_BYTES = Parameter(
    name="batch_bytes",
    label="batch size",
    description="Counts only with batching.",
    type="integer",
    unit="B",
    scale="log",
    default=8192,
    min=56,
    max=63_000,
)

#: What a testbed can run.
PERFTEST = Declarations(
    parameters=(
        # Control messages are 1262 to 1264 bytes with a 28-byte header; the header varies a little by build.
        standard.DATALEN_BYTES.but(min=28, max=2_147_482_620, reserved=(1258, 1268)),
        standard.PUB_COUNT.but(max=500),
        standard.SUB_COUNT.but(max=500),
        standard.RELIABILITY,
        standard.MULTICAST,
        standard.DURABILITY,
        standard.RATE_HZ.but(type="integer", min=1),
        TRANSPORT,
        BATCHING,
        BATCH_BYTES,
    ),
    metrics=(
        *standard.PAPER_METRICS,
        standard.LATENCY_SAMPLES,
        standard.DELIVERED_PERCENTAGE,
        standard.PUB_CPU_PERCENT,
        standard.SUB_CPU_PERCENT,
    ),
)

PING_PONG = Parameter.model_validate(
    {
        "name": "ping_pong",
        "label": "ping-pong",
        "description": "The publisher waits for each echo before it sends again.",
        "type": "boolean",
        "role": Role.LOAD,
        "default": 0,
    }
)
SECURITY = Parameter(
    name="security",
    description="What DDS Security protects, in the words of Perftest's banner.",
    type="category",
    role=Role.LOAD,
    default="none",
)
_ANY_TRANSPORT = TRANSPORT.but(choices=[*TRANSPORT_FLAGS, "udpv6", "tls", "dtls", "wan"])

#: What the output of anybody's Perftest may report. A testbed cannot run all of it.
REPORTED = Declarations(
    parameters=(
        *(_ANY_TRANSPORT if each == TRANSPORT else each for each in PERFTEST.parameters),
        PING_PONG,
        SECURITY,
    ),
    metrics=PERFTEST.metrics,
)


def batch_bytes(configuration: Mapping[str, Any]) -> int:
    """The size of a batch, or 0 for none. Perftest refuses one that does not hold two messages."""
    size = int(configuration[BATCH_BYTES.name])
    fits = 2 * configuration[standard.DATALEN_BYTES.name] <= size
    return size if configuration[BATCHING.name] and fits else 0

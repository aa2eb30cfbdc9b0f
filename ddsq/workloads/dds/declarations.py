"""What the two vendors take and give. A setting that is left unset stays as the vendor ships it."""

from ddsq.spec import standard
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter

#: A host has 120 well-known port pairs in a domain, and unicast discovery needs one for each process.
MOST_ON_A_SIDE = 55
#: What fits an Ethernet frame of 1,500 bytes after the IP and UDP headers.
ONE_FRAME_BYTES = 1472

_LOADS = (
    standard.DATALEN_BYTES.but(min=28, max=32 * 2**20),
    standard.PUB_COUNT.but(max=MOST_ON_A_SIDE),
    standard.SUB_COUNT.but(max=MOST_ON_A_SIDE),
    standard.RELIABILITY,
    standard.MULTICAST,
    standard.DURABILITY.but(max=1),
    standard.RATE_HZ,
)

_BYTES = Parameter(name="size", type="integer", unit="B", scale="log", min=4096, max=2**30 - 1)
_MILLISECONDS = Parameter(name="time", unit="ms", scale="log", min=0, max=60_000)

HISTORY_DEPTH = Parameter(
    name="history_depth",
    label="history depth",
    description="How many messages a writer and a reader keep. 0 keeps all until they are delivered.",
    type="integer",
    scale="log",
    default=0,
    min=1,
    max=100_000,
    zero_means="keep all",
    search=(10,),
    per_topic=True,
)
TRANSPORT = Parameter(
    name="transport",
    choices={name: name for name in ("udp", "shared_memory", "udp_and_shared_memory")},
    spellings={"udpv4": "udp", "shm": "shared_memory", "shmem": "shared_memory"},
)
MAX_DATAGRAM_BYTES = _BYTES.but(
    name="max_datagram_bytes",
    label="largest datagram",
    description="Above 1,472 B, Ethernet carries a datagram as IP fragments, and losing one loses all.",
    min=1024,
    max=65_500,
    search=(ONE_FRAME_BYTES,),
)
RECEIVE_BUFFER_BYTES = _BYTES.but(name="receive_buffer_bytes", label="receive buffer", search=(4 * 2**20,))
SEND_BUFFER_BYTES = _BYTES.but(name="send_buffer_bytes", label="send buffer", search=(4 * 2**20,))
HEARTBEAT_MS = _MILLISECONDS.but(
    name="heartbeat_ms",
    label="heartbeat period",
    description="How often a reliable writer asks its readers what they lack.",
    min=0.1,
    search=(10,),
)
NACK_DELAY_MS = _MILLISECONDS.but(name="nack_delay_ms", label="NACK delay")
_SWITCH = Parameter(name="switch").but(type="boolean")
ASYNCHRONOUS = _SWITCH.but(
    name="asynchronous", description="A thread of the middleware sends, so a write returns at once."
)
BATCHING = _SWITCH.but(name="batching", description="Small messages wait until they fill a datagram.")

CLOCK_ERROR_US = Metric(
    name="clock_error_us",
    label="clock error",
    description="The most by which the endpoints' clocks can have shifted a one-way latency.",
    unit="us",
    worse="higher",
    modelled=False,
)
MEASURED_SEC = Metric(
    name="measured_sec",
    label="time measured",
    description="Less than the duration if the test ended once a requirement could no longer be met.",
    unit="s",
    modelled=False,
)
GRANTED_RECEIVE_BUFFER = Metric(
    name="granted_receive_buffer_bytes", label="receive buffer granted", unit="B", modelled=False
)
GRANTED_SEND_BUFFER = Metric(
    name="granted_send_buffer_bytes", label="send buffer granted", unit="B", modelled=False
)
_METRICS = (
    *standard.PAPER_METRICS,
    standard.DELIVERED_PERCENTAGE,
    standard.LATENCY_SAMPLES,
    standard.PUB_CPU_PERCENT,
    standard.SUB_CPU_PERCENT,
    standard.MEMORY_MB,
    standard.DISCOVERY_MS,
    CLOCK_ERROR_US,
    MEASURED_SEC,
    GRANTED_RECEIVE_BUFFER,
    GRANTED_SEND_BUFFER,
)

CYCLONE = Declarations(
    parameters=(
        *_LOADS,
        HISTORY_DEPTH,
        TRANSPORT.but(choices={"udp": "udp"}, spellings={"udpv4": "udp"}),
        MAX_DATAGRAM_BYTES,
        RECEIVE_BUFFER_BYTES,
        SEND_BUFFER_BYTES.but(search=()),
        HEARTBEAT_MS,
        NACK_DELAY_MS.but(
            description="How long a reader waits before it asks again for a message.", search=(1, 10)
        ),
        ASYNCHRONOUS,
        BATCHING.but(search=(1,)),
        _BYTES.but(
            name="send_window_bytes",
            label="send window",
            description="How much a keep-all writer sends ahead of the acknowledgements before it blocks.",
        ),
    ),
    metrics=_METRICS,
)
FASTDDS = Declarations(
    parameters=(
        *_LOADS,
        HISTORY_DEPTH,
        TRANSPORT,
        MAX_DATAGRAM_BYTES,
        RECEIVE_BUFFER_BYTES,
        SEND_BUFFER_BYTES,
        HEARTBEAT_MS,
        NACK_DELAY_MS.but(description="How long a writer waits before it repeats a message.", search=(1,)),
        ASYNCHRONOUS.but(search=(1,)),
        _MILLISECONDS.but(
            name="heartbeat_response_ms",
            label="heartbeat response delay",
            description="How long a reader waits before it tells a writer what it lacks.",
            search=(1, 70),
        ),
    ),
    metrics=_METRICS,
)

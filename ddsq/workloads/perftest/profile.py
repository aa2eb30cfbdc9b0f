"""The Connext profile that gives an application the settings under which Perftest measured.

Perftest takes some of them from its perftest_qos_profiles.xml, and sets the rest in its code.
"""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from ddsq.errors import InputError
from ddsq.spec.standard import DURABILITY
from ddsq.workloads.perftest.declarations import LARGE_DATA_BYTES, batch_bytes

PROFILE_FILE = "rti_connext.xml"
SEND_QUEUE = 50
READER_SAMPLES = 10_000
#: Perftest's own for its data. Discovery uses 239.255.0.1.
MULTICAST_GROUP = "239.255.1.1"
_MASKS = {
    "udp": "UDPv4",
    "udpv6": "UDPv6",
    "shared_memory": "SHMEM",
    "udp_and_shared_memory": "UDPv4|SHMEM",
    "tcp": "MASK_NONE",
}
_UNLIMITED = "LENGTH_UNLIMITED"
_FOREVER = {"sec": "DURATION_INFINITE_SEC", "nanosec": "DURATION_INFINITE_NSEC"}
#: Elements by name. A list repeats its element.
Tree = Mapping[str, Any]


def connext_profile(values: Mapping[str, Any]) -> str:
    """`values` has every parameter. Raises InputError for what needs the user's own keys."""
    if values["transport"] not in _MASKS or values["security"] != "none":
        raise InputError(
            "there is no profile for a test over TLS, DTLS or WAN or with DDS Security, since it needs your "
            "certificates; choose other results with --where"
        )
    root = ElementTree.Element("dds")
    root.append(ElementTree.Comment(_comment(values)))
    library = ElementTree.SubElement(root, "qos_library", name="ddsq")
    profile = ElementTree.SubElement(library, "qos_profile", name="recommended", is_default_qos="true")
    tree = {
        "participant_qos": _participant(values),
        "datawriter_qos": _writer(values),
        "datareader_qos": _reader(values),
    }
    _fill(profile, tree)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _comment(values: Mapping[str, Any]) -> str:
    lines = [
        f"RTI Perftest's own settings, as measured with {values['datalen_bytes']} B messages.",
        "Load it through NDDS_QOS_PROFILES, or save it as USER_QOS_PROFILES.xml in the working directory.",
    ]
    if values["durability"] > 1:
        lines.append("Samples outlive their writer only while RTI Persistence Service runs.")
    if batch_bytes(values):
        lines.append("A batch is sent only when it is full: call flush() after the last write.")
    if values["transport"] == "tcp":
        lines.append("Name the peers in NDDS_DISCOVERY_PEERS, as in tcpv4_lan://HOST:7400.")
    return "".join(f"\n    {line}" for line in lines) + "\n  "


def _participant(values: Mapping[str, Any]) -> Tree:
    udp = f"dds.transport.{'UDPv6' if values['transport'] == 'udpv6' else 'UDPv4'}.builtin"
    properties: dict[str, object] = {
        f"{udp}.send_socket_buffer_size": 2**20,
        f"{udp}.recv_socket_buffer_size": 2 * 2**20,
    }
    if "shared_memory" in values["transport"]:
        properties["dds.transport.shmem.builtin.receive_buffer_size"] = 2 * 2**20
        properties["dds.transport.shmem.builtin.received_message_count_max"] = max(
            SEND_QUEUE, 2 * 2**20 // values["datalen_bytes"]
        )
    if values["transport"] == "tcp":
        tcp = "dds.transport.TCPv4.tcp1"
        properties = {
            "dds.transport.load_plugins": tcp,
            f"{tcp}.library": "nddstransporttcp",
            f"{tcp}.create_function": "NDDS_Transport_TCPv4_create",
            f"{tcp}.disable_nagle": 1,
        }
    elements = [{"name": name, "value": value} for name, value in properties.items()]
    return {
        "transport_builtin": {"mask": _MASKS[values["transport"]]},
        "property": {"value": {"element": elements}},
    }


def _common(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "reliability": {"kind": f"{'RELIABLE' if values['reliability'] else 'BEST_EFFORT'}_RELIABILITY_QOS"},
        "durability": {"kind": f"{DURABILITY.format(values['durability']).upper()}_DURABILITY_QOS"},
        "history": {"kind": "KEEP_ALL_HISTORY_QOS"},
    }


def _writer(values: Mapping[str, Any]) -> Tree:
    batch = batch_bytes(values)
    most = _UNLIMITED if batch else SEND_QUEUE
    qos = _common(values)
    qos["reliability"]["max_blocking_time"] = _FOREVER
    qos["resource_limits"] = {
        "max_samples": most,
        "initial_samples": SEND_QUEUE,
        "max_samples_per_instance": most,
    }
    qos["protocol"] = {
        "rtps_reliable_writer": {
            "low_watermark": SEND_QUEUE // 10,
            "high_watermark": SEND_QUEUE * 9 // 10,
            "heartbeats_per_max_samples": SEND_QUEUE // 10,
            "min_send_window_size": SEND_QUEUE,
            "max_send_window_size": SEND_QUEUE,
            "heartbeat_period": _milliseconds(10),
            "fast_heartbeat_period": _milliseconds(1),
            "late_joiner_heartbeat_period": _milliseconds(10),
            "max_heartbeat_retries": _UNLIMITED,
            "min_nack_response_delay": _milliseconds(0),
            "max_nack_response_delay": _milliseconds(0),
        }
    }
    if batch:
        qos["batch"] = {"enable": "true", "max_data_bytes": batch, "source_timestamp_resolution": _FOREVER}
        qos["writer_resource_limits"] = {"max_batches": SEND_QUEUE}
    if values["reliability"] and values["datalen_bytes"] > LARGE_DATA_BYTES:
        qos["publish_mode"] = {"kind": "ASYNCHRONOUS_PUBLISH_MODE_QOS"}
    return qos


def _reader(values: Mapping[str, Any]) -> Tree:
    qos = _common(values)
    qos["resource_limits"] = {"max_samples": READER_SAMPLES, "max_samples_per_instance": READER_SAMPLES}
    qos["protocol"] = {
        "rtps_reliable_reader": {
            "min_heartbeat_response_delay": _milliseconds(0),
            "max_heartbeat_response_delay": _milliseconds(0),
        }
    }
    if values["multicast"]:
        qos["multicast"] = {"value": {"element": {"receive_address": MULTICAST_GROUP}}}
    return qos


def _milliseconds(count: int) -> Tree:
    return {"sec": 0, "nanosec": count * 1_000_000}


def _fill(parent: ElementTree.Element, tree: Tree) -> None:
    for name, content in tree.items():
        for each in content if isinstance(content, list) else [content]:
            child = ElementTree.SubElement(parent, name)
            if isinstance(each, Mapping):
                _fill(child, each)
            else:
                child.text = str(each)

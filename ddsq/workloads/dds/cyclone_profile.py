"""Cyclone DDS's XML, for a test and for export alike."""

from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from ddsq.errors import InputError
from ddsq.workloads.dds.addresses import Addresses
from ddsq.workloads.dds.xml_tree import (
    children,
    ensure,
    parse_profile,
    put,
    refuse,
    remove,
    render,
    set_attribute,
    text_at,
)

#: What a base profile may have. The rest can load libraries, write files, or reach beyond the testbed.
SECTIONS = (
    "General",
    "Discovery",
    "Internal",
    "Sizing",
    "Compatibility",
    "Threads",
    "Tracing",
    "SharedMemory",
)
#: The vendor's defaults, which fit one Ethernet frame, and the room that a fragment's headers take.
FRAGMENT_BYTES, RETRANSMISSION_BYTES, FRAGMENT_HEADER_BYTES = 1344, 1456, 128
#: The vendor's shortest time between two heartbeats that are sent by the clock, and between two requests for one.
SCHEDULED_HEARTBEAT_MS, REQUESTED_HEARTBEAT_MS = 20, 5


def cyclone_profile(values: Mapping[str, Any], base_profile: str, addresses: Addresses | None = None) -> str:
    """Raises InputError for a base profile that cannot be used."""
    root = parse_profile(base_profile or "<CycloneDDS/>")
    domain = _checked_domain(root)
    _lay_multicast(domain, bool(values["multicast"]))
    _lay_sizes(domain, values)
    _lay_timers(domain, values)
    if values["batching"] is not None:
        put(domain, "Internal/WriteBatch", "true" if values["batching"] else "false")
    if addresses:
        _lay_addresses(domain, addresses, bool(values["multicast"]))
    comment = "For Cyclone DDS, through CYCLONEDDS_URI. It cannot hold the QoS of writers and readers."
    return render(root, "https://cdds.io/config", comment)


def _checked_domain(root: Element) -> Element:
    if root.tag.lower() != "cyclonedds":
        raise InputError(
            f"the base profile is not Cyclone DDS's: it starts with <{root.tag}>, not <CycloneDDS>"
        )
    if not len(root):
        SubElement(root, "Domain", Id="any")
    if len(root) > 1 or not children(root, "Domain"):
        raise InputError("the base profile must have all its settings in one <Domain>")
    domain = root[0]
    for section in domain:
        if section.tag.lower() not in (name.lower() for name in (*SECTIONS, "Id")):
            raise refuse(section.tag, f"only {', '.join(SECTIONS)} are passed on to the endpoints")
    for element in children(domain, "General/Interfaces"):
        for interface in element:
            if interface.tag.lower() != "networkinterface":
                raise refuse(interface.tag, "it loads a library")
    if children(domain, "Internal/MonitorPort"):
        raise refuse("MonitorPort", "it opens a port on the endpoints")
    if any((each.text or "").strip().lower() != "false" for each in children(domain, "SharedMemory/Enable")):
        raise refuse("SharedMemory", "it needs a daemon that ddsq does not run")
    for tracing in children(domain, "Tracing"):
        outputs = {(each.text or "").strip() for each in children(tracing, "OutputFile")}
        if children(tracing, "PacketCaptureFile") or not outputs or outputs - {"stdout", "stderr"}:
            raise refuse("Tracing", "it writes a file unless its OutputFile is stdout or stderr")
    if text_at(domain, "General/Transport").lower() not in ("", "default", "udp"):
        raise refuse("Transport", "the participants find each other by UDP over IPv4")
    return domain


def _lay_multicast(domain: Element, multicast: bool) -> None:
    if not multicast:
        if text_at(domain, "General/AllowMulticast").lower() != "false":
            put(domain, "General/AllowMulticast", "spdp")  # for discovery only
        return
    put(domain, "General/AllowMulticast", "true")
    if children(
        domain, "General/NetworkInterfaceAddress"
    ):  # the older form, which cannot be mixed with the new
        put(domain, "General/PreferMulticast", "true")
    elif not children(domain, "General/Interfaces/NetworkInterface"):
        put(domain, "General/Interfaces/NetworkInterface", autodetermine="true")
    for interface in children(domain, "General/Interfaces/NetworkInterface"):
        set_attribute(interface, "prefer_multicast", "true")  # or a single reader gets unicast


def _lay_sizes(domain: Element, values: Mapping[str, Any]) -> None:
    if size := values["max_datagram_bytes"]:
        put(domain, "General/MaxMessageSize", f"{size:.0f}B")
        if size < RETRANSMISSION_BYTES:
            put(domain, "General/MaxRexmitMessageSize", f"{size:.0f}B")
        if size < FRAGMENT_BYTES + FRAGMENT_HEADER_BYTES:
            put(domain, "General/FragmentSize", f"{(size - FRAGMENT_HEADER_BYTES) // 4 * 4:.0f}B")
    # `max` is what it asks for. With no `min`, it starts even where the system grants less.
    if size := values["receive_buffer_bytes"]:
        remove(domain, "Internal/MinimumSocketReceiveBufferSize")
        put(domain, "Internal/SocketReceiveBufferSize", min="default", max=f"{size:.0f}B")
    if size := values["send_buffer_bytes"]:
        remove(domain, "Internal/MinimumSocketSendBufferSize")
        put(domain, "Internal/SocketSendBufferSize", min="default", max=f"{size:.0f}B")
    if size := values["send_window_bytes"]:
        put(domain, "Internal/Watermarks/WhcHigh", f"{size:.0f}B")
        put(domain, "Internal/Watermarks/WhcHighInit", f"{size:.0f}B")
        put(domain, "Internal/Watermarks/WhcAdaptive", "false")


def _lay_timers(domain: Element, values: Mapping[str, Any]) -> None:
    if period := values["heartbeat_ms"]:
        heartbeat = put(domain, "Internal/HeartbeatInterval", _duration(period))
        if period < SCHEDULED_HEARTBEAT_MS:
            heartbeat.set("minsched", _duration(period))
        if period < REQUESTED_HEARTBEAT_MS:
            heartbeat.set("min", _duration(period))
    if (delay := values["nack_delay_ms"]) is not None:
        put(domain, "Internal/NackDelay", _duration(delay))


def _duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f}ms" if milliseconds == round(milliseconds) else f"{milliseconds * 1000:.0f}us"


def _lay_addresses(domain: Element, addresses: Addresses, multicast: bool) -> None:
    """Traffic keeps to one interface. Discovery needs no multicast, and meets only this test."""
    set_attribute(domain, "Id", "any")
    remove(
        domain, "Id", "General/NetworkInterfaceAddress", "General/ExternalNetworkAddress", "Discovery/Ports"
    )
    remove(domain, "General/PreferMulticast")
    interface = put(domain, "General/Interfaces/NetworkInterface", address=addresses.own)
    if multicast:
        interface.attrib.update(multicast="true", prefer_multicast="true")
    else:
        put(domain, "General/AllowMulticast", "false")
    put(domain, "Discovery/Tag", addresses.tag)
    put(domain, "Discovery/ParticipantIndex", "auto")
    put(domain, "Discovery/MaxAutoParticipantIndex", addresses.last_index)
    remove(domain, "Discovery/Peers")
    for address in addresses.peers:
        SubElement(ensure(domain, "Discovery/Peers"), "Peer", Address=address)

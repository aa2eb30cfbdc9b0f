"""Fast DDS's XML, for a test and for export alike."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from ddsq.workloads.dds.addresses import Addresses
from ddsq.workloads.dds.fastdds_base import TIMERS_IN_3, parse_base
from ddsq.workloads.dds.participant.fastdds import profile_name
from ddsq.workloads.dds.participant.plan import TopicPlan
from ddsq.workloads.dds.xml_tree import children, ensure, put, remove, render, text_at

#: Any administratively scoped group would do, but for 239.255.0.1, which discovery uses.
MULTICAST_GROUP = "239.255.1.1"
TRANSPORTS = {"udp": ("UDPv4",), "shared_memory": ("SHM",), "udp_and_shared_memory": ("UDPv4", "SHM")}
#: The vendor's own limits, and how many samples it allocates at the start.
INSTANCES, SAMPLES_PER_INSTANCE, ALLOCATED_SAMPLES = 10, 400, 100


def fastdds_profile(
    values: Mapping[str, Any],
    topics: Sequence[TopicPlan],
    base_profile: str,
    major: int,
    addresses: Addresses | None = None,
) -> str:
    """For that major version. With no topics, it sets no QoS that belongs to one.

    Raises InputError for a base profile that cannot be used.
    """
    root, profiles = parse_base(base_profile)
    rtps = ensure(_default_profile(profiles, "participant"), "rtps")
    transports = _lay_transports(profiles, rtps, values)
    for kind in ("data_writer", "data_reader"):
        default = _default_profile(profiles, kind)
        own = [_topic_profile(profiles, default, topic.name) for topic in topics]
        for profile in dict.fromkeys([default, *own]):
            (_lay_writer if kind == "data_writer" else _lay_reader)(profile, values)
        for profile, topic in zip(own, topics, strict=True):
            _lay_topic(profile, topic)
    if addresses:
        _lay_addresses(profiles, rtps, transports, addresses)
    if major >= 3:
        for timer in profiles.iterfind("*/times/*"):
            timer.tag = TIMERS_IN_3.get(timer.tag, timer.tag)
    variable = "FASTDDS_DEFAULT_PROFILES_FILE" if major >= 3 else "FASTRTPS_DEFAULT_PROFILES_FILE"
    return render(root, "http://www.eprosima.com", f"For Fast DDS {major}, through {variable}.")


def _default_profile(profiles: Element, kind: str) -> Element:
    for profile in children(profiles, kind):
        if profile.get("is_default_profile") == "true":
            return profile
    return SubElement(profiles, kind, profile_name=f"ddsq_{kind}", is_default_profile="true")


def _topic_profile(profiles: Element, default: Element, topic: str) -> Element:
    if not topic:
        return default
    for profile in children(profiles, default.tag):
        if profile.get("profile_name") == profile_name(topic):
            return profile
    profile = copy.deepcopy(default)
    profile.attrib = {"profile_name": profile_name(topic)}
    profiles.append(profile)
    return profile


def _lay_transports(profiles: Element, rtps: Element, values: Mapping[str, Any]) -> list[Element]:
    """The built-in transports take no settings, so the participant gets its own of the same kinds."""
    named = [(each.text or "").strip() for each in children(rtps, "userTransports/transport_id")]
    described = children(profiles, "transport_descriptors/transport_descriptor")
    used = [each for each in described if text_at(each, "transport_id") in named]
    kinds: Sequence[str] = TRANSPORTS["udp_and_shared_memory"]
    if values["transport"]:
        kinds = TRANSPORTS[values["transport"]]
    elif values["multicast"]:
        kinds = TRANSPORTS["udp"]  # on one host, shared memory would carry the data instead
    elif text_at(rtps, "useBuiltinTransports") == "false":
        kinds = [text_at(each, "type") for each in used]
    used = [each for each in used if text_at(each, "type") in kinds]
    for kind in kinds:
        if not any(text_at(each, "type") == kind for each in used):
            used.append(_new_transport(profiles, kind, described))

    chosen = put(rtps, "userTransports")
    put(rtps, "useBuiltinTransports", "false")
    for transport in used:
        SubElement(chosen, "transport_id").text = text_at(transport, "transport_id")
        sizes = {"maxMessageSize": values["max_datagram_bytes"]}
        if text_at(transport, "type") == "UDPv4":
            sizes.update(
                sendBufferSize=values["send_buffer_bytes"], receiveBufferSize=values["receive_buffer_bytes"]
            )
        for name, size in sizes.items():
            if size:
                put(transport, name, round(size))
    return used


def _new_transport(profiles: Element, kind: str, described: Sequence[Element]) -> Element:
    if not children(profiles, "transport_descriptors"):
        profiles.insert(0, Element("transport_descriptors"))  # they must come before their use
    name = f"ddsq_{kind.lower()}"
    for transport in described:
        if text_at(transport, "transport_id") == name:
            return transport
    transport = SubElement(ensure(profiles, "transport_descriptors"), "transport_descriptor")
    put(transport, "transport_id", name)
    put(transport, "type", kind)
    return transport


def _lay_writer(writer: Element, values: Mapping[str, Any]) -> None:
    _put_duration(writer, "times/heartbeatPeriod", values["heartbeat_ms"])
    _put_duration(writer, "times/nackResponseDelay", values["nack_delay_ms"])
    if values["asynchronous"] is not None:
        put(writer, "qos/publishMode/kind", "ASYNCHRONOUS" if values["asynchronous"] else "SYNCHRONOUS")
    _lay_data_sharing(writer, values)


def _lay_reader(reader: Element, values: Mapping[str, Any]) -> None:
    _put_duration(reader, "times/heartbeatResponseDelay", values["heartbeat_response_ms"])
    remove(reader, "multicastLocatorList")
    if values["multicast"]:
        put(reader, "multicastLocatorList/locator/udpv4/address", MULTICAST_GROUP)
    _lay_data_sharing(reader, values)


def _lay_data_sharing(profile: Element, values: Mapping[str, Any]) -> None:
    """An application's bounded types would otherwise bypass the transport that was measured."""
    if values["transport"] == "udp" or values["multicast"]:
        put(put(profile, "qos/data_sharing"), "kind", "OFF")


def _lay_topic(profile: Element, topic: TopicPlan) -> None:
    qos = topic.qos
    put(profile, "qos/reliability/kind", "RELIABLE" if qos.reliable else "BEST_EFFORT")
    put(profile, "qos/durability/kind", "TRANSIENT_LOCAL" if qos.replayed else "VOLATILE")
    history = put(profile, "topic/historyQos")
    put(history, "kind", "KEEP_LAST" if qos.depth else "KEEP_ALL")
    if qos.depth:
        put(history, "depth", qos.depth)
    own_limit = text_at(profile, "topic/resourceLimitsQos/max_samples")
    if qos.depth > SAMPLES_PER_INSTANCE:
        _put_limits(profile, qos.depth * INSTANCES)
    elif not qos.depth and not (own_limit.isdigit() and int(own_limit)):
        _put_limits(profile, max(qos.max_samples, INSTANCES))  # from version 3.5 there is none by default
    if not children(profile, "historyMemoryPolicy"):
        put(profile, "historyMemoryPolicy", "PREALLOCATED_WITH_REALLOC")  # the default from version 2.9


def _put_limits(profile: Element, most: int) -> None:
    limits = put(profile, "topic/resourceLimitsQos")
    put(limits, "max_samples", most)
    put(limits, "max_instances", INSTANCES)
    put(limits, "max_samples_per_instance", most // INSTANCES)
    put(limits, "allocated_samples", min(most, ALLOCATED_SAMPLES))


def _put_duration(profile: Element, path: str, milliseconds: float | None) -> None:
    if milliseconds is not None:
        seconds, nanoseconds = divmod(round(milliseconds * 1e6), 10**9)
        duration = put(profile, path)
        put(duration, "sec", seconds)
        put(duration, "nanosec", nanoseconds)


def _lay_addresses(
    profiles: Element, rtps: Element, transports: Sequence[Element], addresses: Addresses
) -> None:
    """Traffic keeps to one interface, and discovery needs no multicast."""
    remove(
        rtps, "participantID", "port", "prefix", "defaultUnicastLocatorList", "defaultMulticastLocatorList"
    )
    remove(rtps, "default_external_unicast_locators", "builtin/metatraffic_external_unicast_locators")
    remove(rtps, "builtin/metatrafficMulticastLocatorList", "builtin/metatrafficUnicastLocatorList")
    remove(rtps, "builtin/initialPeersList")
    for profile in profiles:
        remove(profile, "unicastLocatorList", "remoteLocatorList", "external_unicast_locators")
    over_udp = [transport for transport in transports if text_at(transport, "type") == "UDPv4"]
    for transport in over_udp:
        remove(transport, "interfaces")
        put(put(transport, "interfaceWhiteList"), "address", addresses.own)
        put(transport, "maxInitialPeersRange", addresses.last_index + 1)
    if over_udp:
        put(rtps, "builtin/mutation_tries", addresses.last_index + 1)  # how many ports it tries
        put(rtps, "builtin/metatrafficUnicastLocatorList/locator/udpv4/address", addresses.own)
        for address in addresses.peers:
            put(SubElement(ensure(rtps, "builtin/initialPeersList"), "locator"), "udpv4/address", address)

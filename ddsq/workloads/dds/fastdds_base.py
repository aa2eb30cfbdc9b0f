"""A user's own Fast DDS XML, checked and brought into one shape."""

from xml.etree.ElementTree import Element

from ddsq.errors import InputError
from ddsq.workloads.dds.xml_tree import children, ensure, parse_profile, refuse, text_at

#: By lower-case name, wherever they stand.
REFUSED = {
    "rtps_dump_file": "it writes a file",
    "static_edp_xml_config": "it reads a file",
    "staticendpointxmlfilename": "it reads a file",
    "builtintransports": "ddsq cannot keep those transports to the testbed",
    "discoveryserverslist": "the participants find each other without a server",
    "easy_mode_ip": "it starts a discovery server",
}
#: Other properties load plug-ins, write databases or start services.
HARMLESS_PROPERTIES = (
    "fastdds.max_message_size",
    "fastdds.push_mode",
    "fastdds.sfc.",
    "fastdds.type_propagation",
    "fastdds.ignore_local_endpoints",
    "fastdds.shm.enforce_metatraffic",
    "fastdds.application.",
)
#: Older names of the same profiles.
RENAMED = {"publisher": "data_writer", "subscriber": "data_reader"}
#: Version 3 renamed the timers of writers and readers, and each version rejects the other's names.
TIMERS_IN_3 = {
    "heartbeatPeriod": "heartbeat_period",
    "heartbeatResponseDelay": "heartbeat_response_delay",
    "initialAcknackDelay": "initial_acknack_delay",
    "initialHeartbeatDelay": "initial_heartbeat_delay",
    "nackResponseDelay": "nack_response_delay",
    "nackSupressionDuration": "nack_supression_duration",
}


def parse_base(text: str) -> tuple[Element, Element]:
    """The `<dds>` element and its one `<profiles>`, with version 2's timers. Raises InputError."""
    root = parse_profile(text or "<dds/>")
    if root.tag == "profiles":
        profiles, root = root, Element("dds")
        root.append(profiles)
    if root.tag != "dds":
        raise InputError(f"the base profile is not Fast DDS's: it starts with <{root.tag}>, not <dds>")
    if len(children(root, "profiles")) > 1:
        raise InputError("the base profile must have all its profiles in one <profiles>")
    for element in root.iter():
        _check(element)
    profiles = ensure(root, "profiles")
    for profile in profiles:
        profile.tag = RENAMED.get(profile.tag, profile.tag)
    in_2 = {new: old for old, new in TIMERS_IN_3.items()}
    for timer in profiles.iterfind("*/times/*"):
        timer.tag = in_2.get(timer.tag, timer.tag)
    return root, profiles


def _check(element: Element) -> None:
    tag, text = element.tag.lower(), (element.text or "").strip()
    if tag in REFUSED:
        raise refuse(element.tag, REFUSED[tag])
    if tag == "class" and text not in ("StdoutConsumer", "StdoutErrConsumer"):
        raise refuse("consumer", "it writes a file")
    if tag == "discoveryprotocol" and text != "SIMPLE":
        raise refuse(element.tag, REFUSED["discoveryserverslist"])
    if tag == "transport_descriptor" and (kind := text_at(element, "type")) not in ("UDPv4", "SHM"):
        raise refuse(element.tag, f"a test runs on UDPv4 or SHM, not {kind}")
    if tag in ("properties", "binary_properties"):
        for name in children(element, "property/name"):
            if not (name.text or "").strip().startswith(HARMLESS_PROPERTIES):
                raise refuse("property", f"{name.text} may load a library or write a file")

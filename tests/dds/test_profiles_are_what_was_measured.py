import ast
import os
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from ddsq.errors import InputError
from ddsq.spec.endpoint import EndpointSettings
from ddsq.spec.tests import Test as Configured
from ddsq.workloads.base import Network, Order, Participant, Site
from ddsq.workloads.registry import built_in_workloads
from tests.dds.measuring import measure
from tests.dds.wire import watched

SETTINGS = {
    "max_datagram_bytes": 1472,
    "heartbeat_ms": 10,
    "nack_delay_ms": 0.5,
    "receive_buffer_bytes": 2**22,
}
BASES = {
    "cyclone": """\ufeff
        <?xml version="1.0" encoding="UTF-8" ?>
        <CycloneDDS xmlns="https://cdds.io/config" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
                    xsi:schemaLocation="https://cdds.io/config cyclonedds.xsd"><Domain id="7">
          <general><Interfaces><NetworkInterface name="wlan0"/></Interfaces>
            <MaxMessageSize>1400B</MaxMessageSize></general>
          <Discovery><Peers><Peer address="robot.invalid"/></Peers></Discovery>
          <Internal><SocketReceiveBufferSize min="1GB"/></Internal>
        </Domain></CycloneDDS>""",
    "fastdds": """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
          <transport_descriptors><transport_descriptor>
            <transport_id>wifi</transport_id><type>UDPv4</type><maxMessageSize>1400</maxMessageSize>
            <receiveBufferSize>70000</receiveBufferSize><interfaceWhiteList><address>192.0.2.1</address></interfaceWhiteList>
          </transport_descriptor></transport_descriptors>
          <participant profile_name="robot" is_default_profile="true"><rtps>
            <userTransports><transport_id>wifi</transport_id></userTransports><useBuiltinTransports>false</useBuiltinTransports>
          </rtps></participant>
          <publisher profile_name="old" is_default_profile="true">
            <times><heartbeat_period><sec>1</sec></heartbeat_period></times></publisher>
        </profiles>""",
}
#: What tells participants where they are and how to find each other.
ADDRESSES = (
    "Interfaces",
    "AllowMulticast",
    "Discovery",
    "interfaceWhiteList",
    "maxInitialPeersRange",
    "builtin",
)


def exported(vendor, base="", **configuration):
    return built_in_workloads()[vendor].profile(configuration, base)


def cyclone_base(sections):
    return f"<CycloneDDS><Domain>{sections}</Domain></CycloneDDS>"


def leaves(element, path=""):
    path += f"/{element.tag.rpartition('}')[2]}{sorted(element.attrib.items()) or ''}"
    return [leaf for child in element for leaf in leaves(child, path)] or [f"{path}={element.text}"]


@pytest.mark.parametrize("multicast", [0, 1])
def test_the_exported_file_is_the_tests_less_its_addresses(vendor, multicast):
    workload = built_in_workloads()[vendor]
    configuration = workload.declarations.complete({**SETTINGS, "multicast": multicast, "history_depth": 5})
    first, site = Participant("pub", 0), Site(EndpointSettings(name="a", host="a"), "10.1.2.3", {})
    network = Network(4, ["10.1.2.3", "10.1.2.4"], True, "tag", {first: "10.1.2.3"})
    files = workload.files(Order(Configured("test", configuration, 1, 1)), first, site, network)
    tested, given = (
        files[f"10.1.2.3-{workload.profile_file}"],
        exported(vendor, **configuration)[workload.profile_file],
    )

    def settings(xml):
        return sorted(
            leaf for leaf in leaves(ElementTree.fromstring(xml)) if not any(map(leaf.count, ADDRESSES))
        )

    assert settings(tested) == settings(given)
    assert "1472" in given and "10.1.2." in tested and "10.1.2." not in given


def test_only_the_measured_vendor_is_exported():
    assert set(exported("cyclone")) == {
        "cyclonedds.xml",
        "cyclonedds_qos.py",
        "cyclonedds_qos.h",
        "ros2_qos.py",
    }
    assert set(exported("fastdds")) == {"fastdds.xml", "ros2_qos.py"}


def test_fast_dds_gets_the_timer_names_of_the_version_that_was_measured():
    old, new = (
        exported("fastdds", workload_version=each, **SETTINGS)["fastdds.xml"]
        for each in ("2.9.1+ddsq2", "3.1.2")
    )
    assert "<heartbeatPeriod>" in old and "heartbeat_period" not in old
    assert "<heartbeat_period>" in new and "heartbeatPeriod" not in new


def test_no_exported_history_grows_without_bound():
    files = exported("fastdds", **{"scan.datalen_bytes": 10**6, "scan.durability": 1, "imu.history_depth": 3})
    profiles = ElementTree.fromstring(files["fastdds.xml"])
    for kind in ("data_writer", "data_reader"):
        assert profiles.findtext(f".//{{*}}{kind}[@profile_name='/scan']//{{*}}max_samples") == "256"
        assert profiles.findtext(f".//{{*}}{kind}[@profile_name='/imu']//{{*}}depth") == "3"
    snippet = ast.unparse(ast.parse(files["ros2_qos.py"]))
    assert (
        "KEEP_ALL" not in snippet and "TRANSIENT_LOCAL, history=HistoryPolicy.KEEP_LAST, depth=256" in snippet
    )


def test_an_application_takes_cyclones_files_and_a_late_reader_gets_the_whole_history(tmp_path):
    workload = built_in_workloads()["cyclone"]
    for name, text in exported("cyclone", durability=1, asynchronous=1, **SETTINGS).items():
        (tmp_path / name).write_text(text)
    subprocess.run(["cc", "-fsyntax-only", "-Werror", "-xc", "cyclonedds_qos.h"], cwd=tmp_path, check=True)
    assert runpy.run_path(tmp_path / "cyclonedds_qos.py")["QOS"]
    (tmp_path / "application.py").write_text(
        "from cyclonedds import domain, idl, pub, sub, topic\n"
        "from cyclonedds_qos import QOS\n"
        "Count = idl.make_idl_struct('Count', 'Count', {'value': int})\n"
        "counts = topic.Topic(participant := domain.DomainParticipant(173), 'counts', Count)\n"
        "writer = pub.DataWriter(participant, counts, QOS)\n"
        "for value in range(10): writer.write(Count(value))\n"
        "print('replayed', len(sub.DataReader(participant, counts, QOS).take(N=99)))\n"
    )
    loopback = '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces></General>'
    trace = "<Tracing><Category>config</Category><OutputFile>stdout</OutputFile></Tracing>"
    start = f'CYCLONEDDS_URI="$CYCLONEDDS_URI,$MORE" {sys.executable} application.py'
    script = f"{workload.how_to_apply(str(tmp_path))}; {start}"
    environment = {**os.environ, "MORE": f"{loopback},{trace}"}
    printed = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, env=environment, text=True)
    assert "MaxMessageSize/#text: 1472 B" in printed and "NackDelay/#text: 500 us" in printed
    assert "replayed 10" in printed


def test_settings_are_laid_over_the_users_xml_and_a_variable_is_not_ignored_in_silence(
    vendor, links, monkeypatch
):
    variable = built_in_workloads()[vendor].profile_variable.split()[-1]
    monkeypatch.setenv(variable, "/nowhere.xml")
    load = {"datalen_bytes": 20_000, "rate_hz": 10}
    run, packets = watched(vendor, base_profile=BASES[vendor], receive_buffer_bytes=200_000, **load)
    assert 1300 < max(packet.udp_bytes for packet in packets if packet.messages) < 1472
    assert (run["granted_receive_buffer_bytes"], run["delivered_percentage"]) == (200_000, 100)
    assert f"{variable} is set" in run.notes


def test_an_export_keeps_the_addresses_of_the_users_xml_and_may_be_the_next_base(vendor):
    name = built_in_workloads()[vendor].profile_file
    once = exported(vendor, BASES[vendor], **SETTINGS)[name]
    assert {"cyclone": "wlan0", "fastdds": "192.0.2.1"}[vendor] in once
    twice = exported(vendor, once, **SETTINGS)[name]
    assert sorted(leaves(ElementTree.fromstring(twice))) == sorted(leaves(ElementTree.fromstring(once)))


@pytest.mark.parametrize(
    ("vendor", "base"),
    [
        ("cyclone", cyclone_base("<Internal><Misspelt>1</Misspelt></Internal>")),
        ("fastdds", '<profiles><data_writer profile_name="unused"><Misspelt/></data_writer></profiles>'),
    ],
)
def test_a_profile_that_the_vendor_rejects_fails_the_test(vendor, base):
    failure = measure(vendor, base_profile=base, rate_hz=10).failure
    assert "rejected the profile" in failure and "Misspelt" in failure


@pytest.mark.parametrize(
    ("vendor", "base", "complaint"),
    [
        (
            "cyclone",
            cyclone_base("<Security><Authentication><Library path='x'/></Authentication></Security>"),
            "Security",
        ),
        ("cyclone", cyclone_base("<tracing><OutputFile>dds.log</OutputFile></tracing>"), "writes a file"),
        ("cyclone", cyclone_base("<Tracing><Verbosity>fine</Verbosity></Tracing>"), "writes a file"),
        (
            "cyclone",
            cyclone_base("<General><Interfaces><PubSubMessageExchange/></Interfaces></General>"),
            "library",
        ),
        ("cyclone", "<CycloneDDS><Domain id='1'/><Domain id='2'/></CycloneDDS>", "one <Domain>"),
        ("cyclone", BASES["fastdds"], "not Cyclone DDS's"),
        ("cyclone", "<CycloneDDS><Domain>", "not XML.*line 1"),
        (
            "fastdds",
            "<dds><log><consumer><class>FileConsumer</class></consumer></log></dds>",
            "writes a file",
        ),
        (
            "fastdds",
            "<dds><properties><property><name>dds.persistence.plugin</name></property></properties></dds>",
            "plugin",
        ),
        ("fastdds", "<!DOCTYPE dds><dds/>", "DOCTYPE"),
        ("fastdds", BASES["cyclone"], "not Fast DDS's"),
    ],
)
def test_a_base_that_cannot_be_used_is_refused_with_its_reason(vendor, base, complaint):
    with pytest.raises(InputError, match=complaint):
        exported(vendor, base)

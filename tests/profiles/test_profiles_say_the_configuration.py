import ast
import os
import runpy
import subprocess
import sys
from itertools import product
from xml.etree import ElementTree

import pytest

from ddsq.profiles import render_profiles, write_profiles
from ddsq.spec.configuration import Configuration

KINDS = ("VOLATILE", "TRANSIENT_LOCAL", "TRANSIENT", "PERSISTENT")
EVERY_CHOICE = [Configuration(512, 2, 3, *choice) for choice in product((0, 1), (0, 1), range(4))]


def texts(xml, path):
    return [element.text for element in ElementTree.fromstring(xml).iterfind(path)]


@pytest.mark.parametrize("chosen", EVERY_CHOICE)
def test_each_vendor_gets_the_settings_or_is_told_of_the_nearest(chosen):
    files = render_profiles(chosen)
    reliability = "RELIABLE" if chosen.reliability else "BEST_EFFORT"
    wanted, nearest = KINDS[chosen.durability], KINDS[min(chosen.durability, 1)]

    rti = files["rti_connext.xml"]
    assert texts(rti, ".//reliability/kind") == [f"{reliability}_RELIABILITY_QOS"] * 2
    assert texts(rti, ".//durability/kind") == [f"{wanted}_DURABILITY_QOS"] * 2
    assert len(texts(rti, ".//datareader_qos/multicast//receive_address")) == chosen.multicast

    fast = files["fastdds.xml"]
    assert texts(fast, ".//{*}reliability/{*}kind") == [reliability] * 2
    assert texts(fast, ".//{*}durability/{*}kind") == [nearest] * 2
    assert len(texts(fast, ".//{*}data_reader/{*}multicastLocatorList//{*}address")) == chosen.multicast

    assert texts(files["cyclonedds.xml"], ".//{*}AllowMulticast") == ["true" if chosen.multicast else "spdp"]
    ros = ast.unparse(ast.parse(files["ros2_qos.py"]))
    assert f"ReliabilityPolicy.{reliability}, durability=DurabilityPolicy.{nearest}," in ros
    assert all(wanted in files[name] for name in ("fastdds.xml", "cyclonedds.xml", "ros2_qos.py"))


def test_connext_sends_reliable_fragments_asynchronously():
    def modes(length):
        rti = render_profiles(Configuration(length, 1, 1, 1, 0, 0))["rti_connext.xml"]
        return texts(rti, ".//publish_mode/kind")

    assert (modes(32_000), modes(100_000)) == ([], ["ASYNCHRONOUS_PUBLISH_MODE_QOS"])


@pytest.mark.parametrize("choice", [0, 1])
def test_cyclone_loads_its_files(tmp_path, choice):
    from cyclonedds.qos import Policy

    write_profiles(Configuration(512, 1, 1, choice, choice, choice), tmp_path)
    qos = runpy.run_path(tmp_path / "cyclonedds_qos.py")["QOS"]
    assert (Policy.Reliability.BestEffort in qos) != choice
    assert (Policy.Durability.TransientLocal in qos) == choice

    loopback = '<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces></General>'
    trace = "<Tracing><Category>config</Category><OutputFile>stdout</OutputFile></Tracing>"
    joined = subprocess.run(
        [sys.executable, "-c", "from cyclonedds.domain import DomainParticipant as P; P(173)"],
        env={**os.environ, "CYCLONEDDS_URI": f"{tmp_path / 'cyclonedds.xml'},{loopback},{trace}"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"AllowMulticast/#text: {'true' if choice else 'spdp'}" in joined.stdout

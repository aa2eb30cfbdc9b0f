import subprocess

import pytest

from ddsq import errors
from ddsq.spec.configuration import parse_test
from ddsq.spec.link import Shaping
from ddsq.testbed.bench import Bench
from ddsq.testbed.file import read_testbed
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.perftest.measurement import measure_files
from ddsq.workloads.registry import WORKLOADS
from tests.support.standin import Standin
from tests.support.waiting import working_in


@pytest.fixture
def measure(tmp_path):
    def measure(name, fault=None, **options):
        standin, test = Standin(tmp_path / "a folder", **options), parse_test(name)
        standin.go_wrong({test.configuration.datalen_bytes: fault})
        local = read_testbed("local")
        here = local.endpoints[0].model_copy(update={"perftest": str(standin.program), "env": standin.env})
        bench = Bench(
            local.model_copy(update={"endpoints": [here], "discovery_timeout_sec": 3 if fault else 30})
        )
        run = bench.measure(test, WORKLOADS["perftest"], Shaping(), "token", Supervisor())
        assert not working_in(tmp_path)
        return run, {entry["name"]: " ".join(entry["arguments"]) for entry in standin.events("start")}

    return measure


@pytest.mark.parametrize("version", ["2.4.0", "3.3.0", "4.1.0", "4.3.0"])
def test_large_reliable_data_is_measured_and_read_on_every_generation(measure, version):
    name = "2s_128000B_2P_2S_REL_MC_3DUR_100LC"
    run, commands = measure(name, version=version, second=0.1)
    assert run.failure is None
    assert measure_files(parse_test(name), run.files).subscribers == 2
    assert ("-asynchronous" in commands["pub_1"]) == (version == "4.3.0")
    assert "-batchSize 0" in commands["pub_1"]
    assert all("-transport UDPv4 -nic 127.0.0.1" in command for command in commands.values())


def test_the_iteration_cap_does_not_end_a_long_test(measure):
    run, _ = measure("600s_100B_1P_1S_BE_UC_0DUR_100LC", second=0.001)
    assert run.files["pub_0.csv"].count(b"\n") > 600 * 10


def test_timing_every_message_does_not_exhaust_memory(measure):
    assert measure("30s_28B_1P_1S_BE_UC_0DUR_1LC", second=0.05)[0].files["pub_0.csv"].count(b"\n") > 300


def test_participants_that_never_find_each_other_meet_a_deadline(measure):
    assert "no data flowed within 3 s" in measure("1s_100B_1P_1S_BE_UC_0DUR_100LC", "no_discovery")[0].failure


def test_a_hung_publisher_is_stopped_and_its_run_refused(measure, monkeypatch):
    monkeypatch.setattr("ddsq.testbed.watch.OVERTIME_SEC", 1)
    assert "pub_0 hung" in measure("1s_100B_1P_1S_REL_UC_0DUR_100LC", "hang")[0].failure


def test_a_version_that_cannot_avoid_shared_memory_is_refused(measure):
    with pytest.raises(errors.TestbedError, match=r"install 2\.3 or later"):
        measure("1s_100B_1P_1S_REL_UC_0DUR_100LC", version="2.2.0")


@pytest.mark.parametrize(
    "words",
    ["-sub -executionTime 5", "-pub -dataLen 27", "-pub -dataLen 70000 -batchSize 10", "-pub -nonsense"],
)
def test_the_standin_is_strict(tmp_path, words):
    program = Standin(tmp_path / "standin").program
    assert subprocess.run([program, "-noXmlQos", *words.split()], capture_output=True).returncode == 255

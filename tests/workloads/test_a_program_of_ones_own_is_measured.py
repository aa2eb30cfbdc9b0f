import json
import math
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

import ddsq
from ddsq import errors
from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.standard import DELIVERED_PERCENTAGE, LATENCY_SAMPLES, LATENCY_US, MEMORY_MB
from ddsq.testbed.file import read_testbed
from ddsq.workloads.base import ImpossibleTestError
from ddsq.workloads.registry import built_in_workloads, reader
from tests.support.bench import measure
from tests.support.needs import ROOT, require
from tests.support.waiting import working_in

DECLARED = Declarations(metrics=(LATENCY_US, LATENCY_SAMPLES, DELIVERED_PERCENTAGE, MEMORY_MB))
RESULT = """echo '{"memory_mb": 7}'"""


@pytest.fixture
def define(tmp_path):
    def define(**keys):
        workload = {"name": "own", "metrics": ["memory_mb"], **keys}
        (tmp_path / "laptop.toml").write_text(tomlkit.dumps({"name": "laptop", "workloads": [workload]}))
        return tmp_path / "laptop.toml"

    yield define
    assert not working_in(tmp_path)


def read(**outputs):
    def text(line):
        return line if isinstance(line, str) else json.dumps(line) + "\n"

    files = {f"{name}.out": "".join(map(text, lines)).encode() for name, lines in outputs.items()}
    return reader("anything").read(None, DECLARED, files)


def test_the_example_runs_through_the_queue_and_copies_beat_a_lossy_link(cli):
    folder = ROOT / "examples/own-program"
    cli("submit", folder / "campaign.toml", "--testbed", folder / "testbed.toml")
    rows = ddsq.load("beacon").set_index("copies")
    assert 72 < rows.delivered_percentage[1] < 88 and rows.delivered_percentage[3] > 97
    assert math.isinf(rows.latency_us_99[1]) and rows.latency_us_50[3] < 1e6
    assert rows.sent_kbit_per_sec[2] == 800


def test_values_arrive_in_the_environment_as_they_are_and_the_workers_own_do_not(
    define, monkeypatch, tmp_path
):
    monkeypatch.setenv("DDSQ_REDIS_URL", "redis://:secret@127.0.0.1")
    parameters = ["sub_count", "rate_hz", {"name": "words", "type": "category"}, {"name": "unset"}]
    file = define(
        publisher=RESULT, subscriber="env | grep ^DDSQ_ >sub_$DDSQ_NUMBER.env", parameters=parameters
    )
    words = f"it's $(touch {tmp_path}/ran) `text`"
    run = measure(file, "own", seconds=3, sub_count=2, rate_hz=10.0, words=words, link_rate_mbps=10)
    given = dict(line[5:].split("=", 1) for line in run.files["sub_1.env"].decode().splitlines())
    assert (given["WORDS"], given["RATE_HZ"], given["DURATION_SEC"]) == (words, "10", "3")
    assert (
        given["SUBSCRIBERS"] == f"{given['ADDRESS']} {given['ADDRESS']}"
        and given["PUBLISHERS"] != given["ADDRESS"]
    )
    assert not {"UNSET", "REDIS_URL"} & given.keys() and not (tmp_path / "ran").exists()
    assert run.read().values == {"memory_mb": 7}
    with pytest.raises(ImpossibleTestError, match="own has no parameter depth"):
        measure(file, "own", depth=3)


def test_a_vendors_settings_reach_a_program_that_is_not_ours(define):
    require(shutil.which("ddsperf"), "ddsperf is missing")
    command = 'cp "$CYCLONEDDS_URI" {0}_0.xml; ddsperf -i $DDSQ_DOMAIN -D 2 -Qminmatch:1 -Qmaxwait:30 {0} {1} >&2 && '
    sides = {
        "publisher": command.format("pub", "100Hz") + RESULT,
        "subscriber": command.format("sub", "") + RESULT,
    }
    file = define(vendor="cyclone", grace_sec=60, **sides)
    run = measure(file, "own", max_datagram_bytes=1400, link_rate_mbps=50)
    assert run.failure is None
    for xml in (
        run.files["pub_0.xml"],
        built_in_workloads()["cyclone"].settings_profile({"max_datagram_bytes": 1400})["cyclonedds.xml"],
    ):
        assert ElementTree.fromstring(xml).findtext(".//{*}MaxMessageSize").startswith("1400")


def test_a_program_gets_the_profile_for_its_fast_dds_and_the_same_is_exported(define, tmp_path, monkeypatch):
    for library, timer in (
        ("libfastdds.so.3.1", "heartbeat_period"),
        ("libfastrtps.so.2.14", "heartbeatPeriod"),
    ):
        (folder := tmp_path / timer).mkdir()
        (folder / library).touch()
        monkeypatch.setenv("LD_LIBRARY_PATH", f"{folder}:{tmp_path}/heartbeat_period")
        command = f'cp "$FASTDDS_DEFAULT_PROFILES_FILE" pub_0.xml; {RESULT}'
        run = measure(define(vendor="fastdds", publisher=command, version="echo 7.0"), "own", heartbeat_ms=10)
        settings = {"heartbeat_ms": 10, "workload_version": run.workload_version}
        [exported] = built_in_workloads()["fastdds"].settings_profile(settings).values()
        measured, exported = (
            ElementTree.tostring(ElementTree.fromstring(xml).find(".//{*}data_writer")).decode()
            for xml in (run.files["pub_0.xml"], exported)
        )
        assert measured == exported and timer in exported and "reliability" not in exported


def test_a_program_that_carries_on_without_its_profile_gives_no_result(define):
    logged = r"\033[31;1m[\033[37;1mXMLPARSER\033[31;1m Error] \033[37m%s\033[34;1m -> Function loadXMLFile\n"
    command = f"printf '{logged}' 'Invalid element. Name: heartbeat_period' 'Error parsing x.xml'; {RESULT}"
    failure = measure(define(vendor="fastdds", publisher=command), "own").failure
    assert "ran on its defaults: Invalid element. Name: heartbeat_period;" in failure


def test_an_endless_program_is_asked_to_end_and_all_that_it_started_goes_too(define):
    (define().parent / "node.sh").write_text(f"""end() {{ {RESULT}; exit; }}; trap end TERM
        setsid sh -c 'trap "" TERM; sleep 600' & sleep 600 & wait""")
    run = measure(define(publisher="sh node.sh", files=["node.sh"], endless=True), "own", seconds=2)
    assert run.failure is None and run.read().values == {"memory_mb": 7}


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("echo 'no such node' >&2; exit 3", "pub_0 exited with status 3: no such node"),
        ("echo memory_mb=7", "no result: a line with no JSON object (pub_0.out line 1: 'memory_mb=7')"),
        ("""echo '{"memory": 7}'""", "'memory', which is not a declared metric"),
        (f"{RESULT}; sleep 600", "set endless = true"),
    ],
)
def test_a_program_that_fails_says_how(define, command, reason):
    grace_sec = 0.1 if "sleep" in command else 60
    assert reason in measure(define(publisher=command, grace_sec=grace_sec), "own").failure


def test_the_version_changes_with_the_program_and_a_missing_one_is_the_testbeds_fault(define):
    versions = [
        measure(define(publisher=RESULT + end, version="echo 1.2"), "own").workload_version
        for end in ("", ";")
    ]
    assert versions[0] != versions[1] and versions[0].startswith("1.2 ")
    assert not any(map(str.isdigit, "".join(versions).replace("1.2", "")))  # digits would put them in order
    with pytest.raises(errors.TestbedError, match=r"absent.*not found; install the program"):
        measure(define(publisher=RESULT, version="absent --version"), "own")


def test_doctor_tries_an_own_program_and_names_a_metric_that_never_comes(define):
    checks = ddsq.doctor(define(publisher=RESULT, metrics=["memory_mb", "latency_us"]), "own")
    assert [check.detail for check in checks if check.verdict == "FAILED"] == [
        "own: it printed no latency_us"
    ]


def test_the_worker_stays_small_whatever_a_test_prints(define, tmp_path):
    file = define(publisher=f"head -c 250000000 /dev/zero; echo; {RESULT}", grace_sec=120)
    script = f"""
import pathlib
from ddsq.spec.tests import Test
from ddsq.testbed import bench, file, supervisor
testbed = file.read_testbed({str(file)!r})
order, folder = bench.Order(Test("t", {{}}, 1, 1)), pathlib.Path({str(tmp_path)!r})
attempt = bench.Bench(testbed).measure(order, testbed.workloads()["own"], "t", supervisor.Supervisor(), folder)
print(attempt.failure, open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
    failure, peak_kb = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert failure == "None" and int(peak_kb) < 100_000
    assert (tmp_path / "pub_0.out").stat().st_size > 250_000_000
    (tmp_path / "pub_0.out").unlink()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"publisher": ""}, "give a `publisher` command"),
        ({"name": "cyclone"}, "there already is a workload cyclone"),
        ({"parameters": ["rate"]}, "did you mean rate_hz"),
        ({"parameters": [{"name": "domain"}]}, "the name domain is ddsq's own"),
        ({"parameters": [{"name": "depth", "default": 9, "max": 5}]}, "default is out of bounds"),
        ({"parameters": [{"name": "depth", "defualt": 9}]}, "did you mean default"),
        ({"metrics": ["memory_mb", "memory_mb"]}, "own: memory_mb is declared twice$"),
        ({"vendor": "cyclon"}, "did you mean cyclone"),
        ({"files": ["absent.py"]}, r"cannot read .*absent\.py"),
    ],
)
def test_a_mistake_in_a_definition_is_named(define, keys, said):
    with pytest.raises(InputError, match=said):
        read_testbed(define(**{"publisher": "true", **keys}))


def test_samples_are_pooled_and_of_single_numbers_the_worst_last_one_counts():
    reading = read(
        sub_0=[{"latency_us": [1, 2, 3], "memory_mb": 90}, {"memory_mb": 5}],
        sub_1=[{"latency_us": 4, "memory_mb": 8}, {"latency_us": 5}],
    )
    assert [reading.values[name] for name in ("latency_us_50", "latency_samples", "memory_mb")] == [3, 5, 8]
    assert reading.notes == ["no delivered_percentage was printed"] and not reading.untrusted


def test_messages_that_never_came_are_late_and_a_silent_subscriber_is_no_success():
    lucky = [{"latency_us": [1] * 100, "delivered_percentage": 100}]
    values = read(sub_0=lucky, sub_1=[{"latency_us": [1] * 90, "delivered_percentage": 90}]).values
    assert (values["latency_us_95"], values["latency_us_99"], values["delivered_percentage"]) == (
        1,
        math.inf,
        90,
    )
    assert read(sub_0=lucky, sub_1=[{"delivered_percentage": 0}]).values["latency_us_60"] == math.inf
    assert set(read(sub_0=lucky, sub_1=[]).untrusted) == {"latency_us", "delivered_percentage"}


def test_bad_lines_are_reported_and_spoil_only_what_they_were_to_measure():
    lines = ["[INFO] up\n", "[INFO] still up\n", {"latency_us": [5, -1]}, {"memory_mb": 3}, '{"memory_mb": 4']
    reading = read(sub_0=lines)
    assert reading.notes[0] == "3 lines with no JSON object (first sub_0.out line 1: '[INFO] up')"
    assert "latency_us that is no number within its bounds" in reading.notes[1]
    assert reading.untrusted == ["latency_us"] and reading.values["memory_mb"] == 3


JSON = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3), st.lists)
NAMES = st.sampled_from([metric.name for metric in DECLARED.metrics])


@given(st.lists(st.dictionaries(NAMES, JSON) | st.text()))
def test_any_output_gives_numbers_within_their_bounds_or_a_reason(lines):
    try:
        values = read(sub_0=lines).values
    except InputError as error:
        assert "no result" in str(error)
    else:
        assert all(value >= 0 for value in values.values()) and values.get("delivered_percentage", 0) <= 100


def test_a_test_that_the_first_release_left_running_is_ended_and_its_files_stay(define, tmp_path):
    run = tmp_path / "cache/ddsq/local/run"
    run.mkdir(parents=True)
    (run.parent / "owner").symlink_to("an earlier token")
    (run / "launch.sh").write_text("sleep 600")
    with subprocess.Popen(["sh", "launch.sh"], cwd=run, start_new_session=True) as left:
        (run / "group").write_text(str(left.pid))
        assert measure(define(publisher=RESULT), "own").failure is None
        assert left.wait(10) < 0 and (run / "launch.sh").exists()

import re

import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.spec.tests import parse_autoperf_name
from ddsq.workloads.perftest.declarations import PERFTEST
from ddsq.workloads.perftest.measurement import read_run
from tests.support.output import NAME, banner, files_of, publisher_csv, subscriber_csv, write_files

ONE = NAME.replace("2SUB", "1SUB")
PING_PONG = "LATENCY TEST (Ping-Pong test)"


def imported(source, **options):
    ddsq.import_results(source, "a", **options)
    return ddsq.load("a", trusted=True).to_dict("records")


def of(row, *columns):
    return [row[column] for column in columns]


def logs(prefix="", latency=500, length=100, **changes):
    return {
        f"{prefix}pub0.log": banner("pub", length, **changes) + publisher_csv([latency] * 10, length),
        f"{prefix}sub0.log": banner("sub", length, **changes) + subscriber_csv(length=length),
    }


@pytest.fixture
def reported(reference):
    return lambda case: imported(reference / "samples/reported" / case)


def test_loss_is_worked_out_from_the_counts(reported):
    [row] = reported("loss-as-a-fraction")
    assert of(row, "avg_lost_samples_percentage_mean", "avg_received_samples_percentage_50") == [25, 75]


def test_decimal_commas_cut_no_number_short(reported):
    [row] = reported("decimal-comma")
    assert of(row, "avg_throughput_mbps_mean", "avg_lost_samples_percentage_mean") == pytest.approx(
        [61.4, 0.79], abs=0.005
    )


def test_a_paced_run_is_no_repeat_of_a_saturating_one(reported):
    saturating, paced = reported("other-conditions")
    assert of(saturating, "rate_hz", "latency_us_mean", "latency_samples") == [0, 8080, 8]
    assert of(paced, "rate_hz", "latency_us_mean", "delivered_percentage") == [400, 444, 100]
    assert paced["test"] != saturating["test"]


def test_a_summary_alone_is_a_result_that_holds_its_warm_up(reported):
    [row] = reported("summary-only")
    assert of(row, "latency_us_mean", "latency_us_50", "latency_us_99", "avg_throughput_mbps_mean") == [
        8425,
        8785,
        11529,
        92.7,
    ]
    assert of(row, "latency_samples", "pub_cpu_percent", "sub_cpu_percent") == [34, 17.64, 9.92]
    assert "warm-up" in row["notes"]
    assert np.isnan(of(row, "latency_us_95", "avg_throughput_mbps_1")).all()


def test_a_scan_is_a_test_for_each_length(reported):
    assert [of(row, "datalen_bytes", "latency_us_mean") for row in reported("scan")] == [
        [32, 436],
        [64, 468],
        [128, 532],
    ]


def test_prefixed_files_are_configured_from_their_banner(reported):
    [row] = reported("prefixed-names")
    assert of(row, "test", "latency_us_mean", "avg_throughput_mbps_mean") == [
        "5SEC_256B_1PUB_1SUB_REL_UC_0DUR_100LC",
        404,
        41,
    ]


def test_another_labs_output(reported):
    columns = (
        "latency_us_mean",
        "latency_us_99",
        "sub_count",
        "reliability",
        "ping_pong",
        "transport",
        "security",
    )
    rows = reported("another-lab")
    assert [of(row, *columns) for row in rows] == [
        [832, 1300, 1, 0, 1, "udp_and_shared_memory", "none"],
        [3754, 5694, 4, 1, 1, "udp_and_shared_memory", "RTPSSignWithOrigAuthEncryptData"],
        [20180, 47017, 8, 1, 0, "tls", "none"],
    ]
    assert of(rows[2], "latency_samples", "total_samples_per_sec_mean", "workload_version") == [
        7,
        8 * 558,
        "3.1.0",
    ]
    before = ddsq.load("a")
    assert ddsq.rebuild("a")[:4] == (3, 0, [], 0)
    assert ddsq.load("a").equals(before)


@pytest.mark.parametrize(
    ("changes", "column", "value"),
    [
        ({"Publication_Rate": "1500 Samples/s (Sleep)"}, "rate_hz", 1500),
        ({"Publication_Rate": "1200000 bps (Spin)"}, "rate_hz", 1500),
        ({"Mode": PING_PONG}, "ping_pong", 1),
        ({"Batching": '4096 Bytes (Use "-batchSize 0" to disable batching)'}, "batch_bytes", 4096),
        ({"Kind": "SHMEM"}, "transport", "shared_memory"),
        ({"Kind": "UDPv4 & UDPv6 (taken from QoS XML file)"}, "transport", "udp_and_udpv6"),
        ({"Keyed": "Yes"}, "keyed", 1),
        ({"XML_File": "C:\\qos\\tuned.xml"}, "base_profile", "tuned.xml"),
        ({"more": "\tZero Copy: Yes (Check Consistency)\n"}, "zero_copy", 1),
        (
            {"more": "Secure Configuration:\n\tSign data: True\n\tGovernance file: Not Specified\n"},
            "security",
            "sign",
        ),
        ({"more": "Secure Configuration:\n\tPSK: hunter2\n"}, "security", "pre_shared_key"),
    ],
)
def test_whatever_else_a_banner_says_makes_another_test(tmp_path, changes, column, value):
    files = logs(f"{ONE}/run1/") | logs(f"{ONE}/run2/", **changes)
    plain, other = imported(write_files(tmp_path / "in", files))
    assert (plain["test"], other[column], other["untrusted"]) == (ONE, value, "")
    assert other["test"] != ONE


@pytest.mark.parametrize(
    "changes",
    [
        {"Use_Multicast": "True"},
        {"Latency_count": "1 latency sample every 7 samples"},
        {"Execution_time": "9 seconds"},
    ],
)
def test_what_a_banner_says_and_the_name_contradicts_is_not_trusted(tmp_path, changes):
    files = {"pub_0.csv": publisher_csv(), "pub_0.log": banner(**changes), "sub_0.csv": subscriber_csv()}
    [row] = imported(write_files(tmp_path / ONE, files))
    assert np.isnan(row["latency_us_mean"])
    assert "the name gives" in row["notes"]
    assert row["test"] != ONE


@pytest.mark.parametrize("line_end", ["\r", ",,,\r\n"])
def test_a_banner_survives_a_spreadsheet(tmp_path, line_end):
    text = re.sub(r"(?m)^(\t.*)$", r'"\1"', banner(Kind="TCP")) + publisher_csv()
    [row] = imported(write_files(tmp_path / "in", {"pub_0.csv": text.replace("\n", line_end)}))
    assert of(row, "transport", "duration_sec", "latency_us_mean") == ["tcp", 10, 545]


def test_tests_are_found_in_any_layout(tmp_path):
    def renamed(latency, publisher, subscriber, **changes):
        return dict(zip((publisher, subscriber), logs(latency=latency, **changes).values(), strict=True))

    files = (
        logs("logs/one/", 1)
        | logs("flat/a-", 2)
        | logs("flat/b-", 3)
        | renamed(4, "sized/pub_64.txt", "sized/sub_64.txt", length=64)
        | renamed(5, "sized/pub_128.txt", "sized/sub_128.txt", length=128)
        | renamed(6, "hosts/pi1/perftest.out", "hosts/pi2/perftest.out")
        | renamed(7, "sides/publisher/x.log", "sides/subscriber/x.log")
        | renamed(8, "sides/publisher/y.log", "sides/subscriber/y.log")
        | renamed(9, "bare/pi1-publisher-0_2021", "bare/pi2-subscriber-0_2021")
        | {
            path: text + logs("appended/", 11, Kind="TCP")[path]
            for path, text in logs("appended/", 10).items()
        }
        | logs("outputs/tls_output/", 12)
        | logs("outputs/udp_output/", 13)
        | {"flat/notes.txt": "nothing", "flat/pi1_cpu.log": "12 13\n"}
    )
    found = ddsq.import_results(write_files(tmp_path / "in", files), "a")
    rows = ddsq.load("a").sort_values("latency_us_mean")
    assert found.outcomes["status"].tolist() == ["taken"] * 13
    assert rows["latency_us_mean"].tolist() == list(range(1, 14))
    assert rows["transport"].tolist() == ["udp"] * 10 + ["tcp", "udp", "udp"]
    assert (rows["total_samples_per_sec_mean"] == 1550).all()
    assert "its own --testbed" in found.notes[0]
    assert ddsq.import_results(tmp_path / "in", "a").added == 0


def test_broken_logs_are_explained_and_a_test_that_delivered_nothing_did_not_work(tmp_path):
    files = {
        **logs("whole/"),
        **logs("half/", 600),
        "half/sub0.log": "",
        "stuck/pub0.log": banner(),
        "empty/pub0.log": "",
        **logs("headless/"),
        "headless/pub0.log": banner()[:110],
        "nothing/pub0.log": banner() + "No Pong samples have been received in the Publisher side.\n",
        "nothing/sub0.log": banner("sub") + "No samples have been received by the Subscriber side,\n",
        **logs("mixed/", 700),
        "mixed/sub0.log": banner("sub", Reliability="Best Effort") + subscriber_csv(),
    }
    outcomes = ddsq.import_results(write_files(tmp_path / "in", files), "a").outcomes.set_index("place")
    expected = {
        "whole": ("taken", ""),
        "half": ("taken in part", "sub0.log is empty"),
        "stuck": ("left out", "ends with 'Waiting to discover 1 subscribers ...'"),
        "empty": ("left out", "pub0.log is empty"),
        "headless": ("left out", "only a publisher's banner says how a test was run"),
        "nothing": ("did not work", "received no message"),
        "mixed": ("taken in part", "not trusted: pub0.log gives reliability 1, but sub0.log 0"),
    }
    for place, (status, cause) in expected.items():
        assert outcomes["status"][place] == status
        assert cause in outcomes["detail"][place]


def test_cpu_use_comes_from_the_rows_and_a_testbeds_is_in_cores(tmp_path):
    def with_cpu(text):
        return re.sub(
            r"(?m)^(L.*)$",
            r"\1, CPU (%)",
            re.sub(r"(?m)(\d)$", r"\1,   12.50", text.partition("\n\n")[0] + "\n"),
        )

    files = {name: with_cpu(text) for name, text in files_of().items()}
    assert of(imported(write_files(tmp_path / NAME, files))[0], "pub_cpu_percent", "sub_cpu_percent") == [
        12.5,
        12.5,
    ]
    files = {name: text.encode() for name, text in {**files, "pub_0.cores": "4\n"}.items()}
    assert read_run(parse_autoperf_name(NAME), PERFTEST, files).values["pub_cpu_percent"] == 50


def without_summary(text):
    return text.partition("\n\n")[0] + "\n"


@pytest.mark.parametrize(
    ("file", "text", "column", "cause"),
    [
        (
            "sub_0.csv",
            re.sub(r"(?m),  +([5-9]),(?=[^,]*$)", ",18446744073709551611,", subscriber_csv()),
            "avg_lost_samples_percentage_mean",
            "more lost",
        ),
        (
            "sub_0.csv",
            without_summary(subscriber_csv([1000, 1000] + [0] * 8)),
            "avg_lost_samples_percentage_mean",
            "received nothing",
        ),
        (
            "sub_0.csv",
            re.sub(r"(?m),  +\d,  +[\d.]+$", ", 0, 0.00", subscriber_csv([0] * 10)),
            "avg_received_samples_percentage_mean",
            "received nothing",
        ),
        (
            "sub_0.csv",
            subscriber_csv().replace(" 14500,          1450", "   145,          1450"),
            "avg_samples_per_sec_mean",
            "its summary 145",
        ),
        (
            "sub_0.csv",
            subscriber_csv().replace("      1.4,       0.7", "    141.4,       0.7"),
            "avg_throughput_mbps_mean",
            "do not fit",
        ),
        (
            "sub_0.csv",
            without_summary(subscriber_csv([1000] * 3)),
            "avg_received_samples_mean",
            "only 3 of 10 seconds",
        ),
        (
            "pub_0.csv",
            publisher_csv().replace("  560,      500", "56000,      500"),
            "latency_us_mean",
            "its summary says",
        ),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_numbers_that_the_file_itself_contradicts_are_not_trusted(tmp_path, file, text, column, cause):
    [row] = imported(write_files(tmp_path / ONE, {**files_of(ONE), file: text}))
    assert np.isnan(row[column])
    assert cause in row["notes"]


def test_a_slow_tests_empty_seconds_are_data(tmp_path):
    files = {"sub_0.csv": subscriber_csv([3, 0, 0, 0, 0] * 8)}
    [row] = imported(write_files(tmp_path / ONE.replace("10SEC", "40SEC"), files))
    assert (row["untrusted"], row["avg_samples_per_sec_50"]) == ("", 0)


@pytest.mark.parametrize(("rate", "delivered", "p99"), [(1000, 99.91, 500), (2000, 50, np.inf)])
def test_a_publisher_that_falls_behind_makes_messages_late_and_the_export_says_so(
    tmp_path, rate, delivered, p99
):
    files = logs(Publication_Rate=f"{rate} Samples/s (Spin)") | {"sub0.log": subscriber_csv([1000] * 10)}
    [row] = imported(write_files(tmp_path / "in", files))
    assert of(row, "delivered_percentage", "latency_us_99", "latency_us_mean") == pytest.approx(
        [delivered, p99, 500], abs=0.01
    )
    ddsq.export("a", tmp_path / "a.csv")
    ddsq.import_results(tmp_path / "a.csv", "b")
    pd.testing.assert_frame_equal(ddsq.load("b", trusted=True), ddsq.load("a", trusted=True))

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.workloads.perftest.output import read_output
from tests.support.output import LATENCIES, publisher_csv, seconds, subscriber_csv

SECONDS = [[mbps, rate, lost, share, total] for total, rate, mbps, lost, share in seconds()]
BANNER = "RTI Perftest 3.3.0 abc (RTI Connext DDS 6.1.0)\n\tReliability: Reliable\nTest ended.\n"
FORMS = {
    "clean": lambda text: text,
    "version 3": lambda text: text.replace("μs", "us").replace("Avg", "Ave").replace("Sample Size", "Length"),
    "banner": lambda text: BANNER + text + "Test ended.\n",
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "spreadsheet": lambda text: re.sub(r"(?m)(^|,) +", r"\1", text).replace("\n", ",,,\r\n").rstrip(),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: re.sub(r", *", "\t", text),
    "no headers": lambda text: re.sub(r"(?m)^\D*[A-Z].*\n", "", text),
    "decimal commas": lambda text: re.sub(r"(?<=\d)\.(?=\d\d?[,\n])", ",", text),
    "cpu column": lambda text: re.sub(
        r"(?m)^([LS].*)$", r"\1, CPU (%)", re.sub(r"(?m)(\d)$", r"\1, 3.50", text)
    ),
    "killed": lambda text: text[: text.index("\n\n")] + "\n           100,    12",
    "warning": lambda text: text.replace("\n           100,", "\nProcessMessage: late\n           100,", 3),
    "appended": lambda text: re.sub(r"(?m)^( +100, +)\d", r"\g<1>7", text) + text,
}


@pytest.mark.parametrize("form", FORMS)
def test_csv_gives_the_same_rows(form):
    publisher = read_output(FORMS[form](publisher_csv()).encode(), "pub")
    subscriber = read_output(FORMS[form](subscriber_csv()).encode(), "sub")
    assert publisher.values.tolist() == [LATENCIES]
    assert subscriber.values.T.tolist() == SECONDS
    assert publisher.lengths == subscriber.lengths == {100}


def test_legacy_text_gives_the_same_rows():
    pings = "".join(
        f"One way Latency: {n:6} us  Ave    500 us  Std   12.0 us  Min 1 us  Max 9\n" for n in LATENCIES
    )
    summary = "Length:   100 Latency: Ave 500 us Std 12.0 us Min 488 us Max 512 us 50% 500 us\n"
    assert read_output((pings + summary).encode(), "pub").values.tolist() == [LATENCIES]
    lines = "\n\n********** New data length is 100\n" + "".join(
        f"Packets: {total:8}  Packets/s: {rate:7}  Packets/s(ave):    1000  Mbps: {mbps:7}  Mbps(ave):     0.8  "
        f"Lost: {lost:5} ({share}%)\n"
        for total, rate, mbps, lost, share in seconds()
    )
    output = read_output(lines.encode(), "sub")
    assert (output.values.T.tolist(), output.lengths) == (SECONDS, {100})
    assert read_output(lines.replace(".", ",").encode(), "sub").values.T.tolist() == SECONDS
    before_percentages = read_output(re.sub(r" \(.*%\)", "", lines).encode(), "sub")
    assert np.allclose(before_percentages.values.T, SECONDS, atol=0.005)


@pytest.mark.parametrize("killed", [False, True])
def test_json_gives_the_same_rows(killed):
    def document(intervals, summary):
        text = json.dumps(
            {"perftest": [{"length": 100, "intervals": intervals, "summary": summary}]}, indent=1
        )
        return (text[: text.index("]")] + ', {"latency": 5, "packets/s": 1' if killed else text).encode()

    pings = document([{"latency": n, "latency_ave": 1} for n in LATENCIES], {"latency_ave": 1})
    keys = ("packets", "packets/s", "mbps", "lost", "lost_percent")
    rows = document([dict(zip(keys, row, strict=True)) for row in seconds()], {"packets": 1})
    assert read_output(pings, "pub").values.tolist() == [LATENCIES]
    assert read_output(rows, "sub").values.T.tolist() == SECONDS


def test_nanoseconds_become_microseconds():
    output = read_output(publisher_csv([1500, 2500]).replace("μs", "ns").encode(), "pub")
    assert output.values.tolist() == [[1.5, 2.5]]


def test_of_a_scan_the_block_with_the_tests_length_counts():
    scan = publisher_csv([1, 2], 100) + publisher_csv([3, 4], 200)
    assert read_output(scan.encode(), "pub", 100).values.tolist() == [[1, 2]]


def test_numbers_that_could_be_either_of_two_are_not_guessed():
    output = read_output(publisher_csv([16973] * 10).replace("16973", '"16,973"').encode(), "pub")
    assert not output.rows
    assert "16,973" in output.remark


@given(st.lists(st.integers(0, 10**12) | st.decimals(0, 10**6, places=3), min_size=1, max_size=30))
def test_any_latencies_come_back_exactly(latencies):
    assert read_output(publisher_csv(latencies).encode(), "pub").values.tolist() == [
        list(map(float, latencies))
    ]


@pytest.mark.parametrize(
    ("role", "text"), [("pub", publisher_csv()), ("sub", subscriber_csv())], ids=["pub", "sub"]
)
def test_no_interruption_or_cut_invents_a_row(role, text):
    clean = read_output(text.encode(), role).values.T.tolist()
    start = text.index("\n           100,") + 1
    for place in range(start, start + 230):
        interrupted = text[:place] + "Finishing test due to timer...\nTest ended.\n" + text[place:]
        assert read_output(interrupted.encode(), role).values.T.tolist() == clean
        head = read_output(text[:place].encode(), role).values.T.tolist()
        assert head == clean[: len(head)]
        tail = read_output(text[place:].encode(), role)
        assert tail.values.T.tolist() == clean[-tail.rows :]
        assert tail.lengths == {100}


@given(st.binary(max_size=60), st.integers(0, 900), st.sampled_from(["pub", "sub"]))
def test_damage_never_raises_or_adds_rows(junk, place, role):
    content = (publisher_csv() if role == "pub" else subscriber_csv()).encode()
    assert read_output(content[:place] + junk + content[place:], role).rows <= len(LATENCIES)


@pytest.mark.parametrize(
    ("file", "rows", "mean"),
    [
        ("v3-stdout/pub_output.csv", 1234, 2119.69),
        ("v3-stdout/sub_output.csv", 269, 884.36),
        ("v3-banner-no-title/pub_0_output.csv", 24, 144_561.08),
        (
            "stderr-splits-a-row/pub_0_output.csv",
            856,
            (855 * 284_736.99 + 92_526) / 856,
        ),  # with the mended row
        ("starts-mid-row/sub_31_output.csv", 605, 3.42),
        ("saved-by-spreadsheet/pub_0.csv", 157, 38_196.95),  # its summary is no row
    ],
)
def test_real_files(reference, file, rows, mean):
    path = reference / "samples/quirks" / file
    output = read_output(path.read_bytes(), path.name[:3])
    assert (output.rows, output.values[0].mean()) == (rows, pytest.approx(mean, abs=0.01))


LATENCY_SUMMARY = {
    "mean": 832,
    "std": 189.7,
    "min": 638,
    "max": 12533,
    "50": 799,
    "90": 995,
    "99": 1300,
    "cpu": 6.34,
}
RATE_SUMMARY = {"received": 70042, "rate": 583, "mbps": 4.8, "lost": 12, "cpu": 5.58}
LATENCY_ROW = "          1024,      832,  189.7,  638,  12533,  799,  995,  1300,  5600,   12533,    6.34\n"
RATE_ROW = (
    "          1024,         70042,           583,         4.8,           12,             0.02,    5.58\n"
)
SUMMARIES = {
    "csv": (f"\nOne-way Latency Summary:\n{LATENCY_ROW}", f"\nThroughput Summary:\n{RATE_ROW}"),
    "no headers": (LATENCY_ROW, RATE_ROW),
    "legacy": (
        "Length:  1024  Latency: Ave    832 us  Std  189.7 us  Min    638 us  Max  12533 us  50%    799 us  "
        "90%    995 us  99%   1300 us  99.99%   5600 us  99.9999%  12533 us CPU 6.34 (%)\n",
        "Length:  1024  Packets:    70042  Packets/s(ave):     583  Mbps(ave):     4.8  Lost: 12 (0.02%) CPU: 5.58%\n",
    ),
    "json": (
        '{"perftest":[{"length":1024,"summary":{"latency_ave": 832.00, "latency_std": 189.70, "latency_min": 638, '
        '"latency_max": 12533, "latency_50": 799, "latency_90": 995, "latency_99": 1300, "cpu": 6.34}}]}',
        '{"perftest":[{"length":1024,"summary":{"packets": 70042, "packets/sAve": 583, "mbpsAve": 4.8, '
        '"lost": 12, "lostPercent": 0.02, "cpu": 5.58}}]}',
    ),
}


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("form", SUMMARIES)
def test_a_summary_alone_reads_alike_with_either_decimal_mark(form, mark):
    for side, text, expected in zip(
        ("pub", "sub"), SUMMARIES[form], (LATENCY_SUMMARY, RATE_SUMMARY), strict=True
    ):
        output = read_output(re.sub(r"(?<=\d)\.(?=\d\d?(?![\d]|% ))", mark, text).encode(), side)
        assert (output.summary, output.lengths, output.rows) == (expected, {1024}, 0)


@pytest.mark.parametrize("form", SUMMARIES)
def test_a_summary_that_was_cut_off_gives_no_other_number(form):
    for side, text, expected in zip(
        ("pub", "sub"), SUMMARIES[form], (LATENCY_SUMMARY, RATE_SUMMARY), strict=True
    ):
        for end in range(len(text)):
            summary = read_output(text[:end].encode(), side).summary
            assert all(value == expected[name] or np.isnan(value) for name, value in summary.items()), text[
                :end
            ]


def test_output_that_is_not_utf_8_says_how_to_save_it():
    for encoding in ("utf-16", "cp1253"):
        output = read_output(publisher_csv().encode(encoding), "pub")
        assert (output.rows, output.remark) == (0, "is not UTF-8 text: save it as UTF-8")

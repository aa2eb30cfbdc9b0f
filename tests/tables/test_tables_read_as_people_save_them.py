import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.errors import InputError
from ddsq.tables.files import (
    parse_configurations,
    parse_table,
    read_configurations,
    read_table,
    write_table,
)

HEADER = "datalen_bytes,pub_count,sub_count,reliability,multicast,durability\n"
CLEAN = HEADER + "32000,1,2,1,0,1\n100,3,4,0,1,0\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs and Windows": "\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n"),
    "title and empty rows": "Candidates, March\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
    "spare separators": CLEAN.replace("1\n", "1,,\n"),
    "typed": "Datalen Bytes, PUB_COUNT, subCount, Reliability, use_multicast, Durability\n"
    "32KB, 1, 2, reliable, no, transient local\n100 B, 3.0, 4, best_effort, TRUE, volatile",
    "thousands": CLEAN.replace("32000", '"32,000"'),
    "one-hot": HEADER.replace("durability", "durability_0,durability_1")
    + "32000,1,2,1,0,0,1\n100,3,4,0,1,1,0",
}


def configurations(text):
    return parse_configurations(parse_table(text.encode(), "file"), "file").to_numpy().tolist()


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_configurations(form):
    assert configurations(SAVED[form]) == [[32000, 1, 2, 1, 0, 1], [100, 3, 4, 0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("100,3", "100,0"), "row 2: pub_count: 0 is not between"),
        (CLEAN.replace("100,3", ",3"), "row 2: datalen_bytes is empty"),
        (CLEAN.replace("sub_count", "readers"), "no column sub_count"),
        (CLEAN + "5,1", "line 4 has 2 values"),
        (SAVED["semicolons"].replace("32000", "32.000"), "decimal mark or a thousands separator"),
        (SAVED["one-hot"].replace("0,0,1", "0,1,1"), "row 1: exactly one of"),
        (CLEAN.encode("utf-16").decode("latin-1"), "not UTF-8"),
        ("PK\x03\x04", "save the table as CSV"),
        ("", "no header"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(text, cause):
    with pytest.raises(InputError, match=cause):
        configurations(text)


@given(st.lists(st.floats(0, 1e12), min_size=1, max_size=20), st.booleans())
def test_numbers_come_back_exactly_with_either_decimal_mark(values, commas):
    text = "a;b\n" + "".join(f"0.25;{value!r}\n" for value in values)
    assert parse_table((text.replace(".", ",") if commas else text).encode(), "file")["b"].tolist() == values


@given(st.text(',;"\n\r 1.a#', max_size=30), st.integers(0, len(CLEAN)))
def test_damage_gives_a_table_or_a_message(junk, place):
    try:
        assert all(len(row) == 6 for row in configurations(CLEAN[:place] + junk + CLEAN[place:]))
    except InputError as error:
        assert "file" in str(error)


def test_text_cannot_act_as_a_formula_and_comes_back_unchanged(tmp_path):
    frame = pd.DataFrame({"source": ["=1+1", "'=x", "@a", 'say "hi", ok', "007"], "change": -1.5})
    write_table(frame, tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["source"][0] == "'=1+1"
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), frame)


def test_parquet_is_read_and_other_endings_are_refused(tmp_path):
    frame = parse_table(CLEAN.encode(), "file")
    write_table(frame, tmp_path / "t.parquet")
    assert read_configurations(tmp_path / "t.parquet").to_numpy().tolist() == configurations(CLEAN)
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        write_table(frame, tmp_path / "t.xlsx")

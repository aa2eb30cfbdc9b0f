import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import Parameter
from ddsq.spec.standard import PAPER_PARAMETERS, RATE_HZ
from ddsq.tables.configurations import ignored_columns, parse_configurations, read_declared_table
from ddsq.tables.files import parse_table, read_table, write_table

PAPER = Declarations(parameters=PAPER_PARAMETERS)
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


def read_configurations(path, declarations, required=()):
    return parse_configurations(read_declared_table(path, declarations), declarations, str(path), required)


@pytest.fixture(scope="module")
def configurations(tmp_path_factory):
    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_configurations(path, PAPER, required=PAPER.names).to_numpy().tolist()

    path = tmp_path_factory.mktemp("tables") / "file"
    return read


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_configurations(configurations, form):
    assert configurations(SAVED[form]) == [[32000, 1, 2, 1, 0, 1], [100, 3, 4, 0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("100,3", "100,0"), "row 2: pub_count is at least 1"),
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
def test_a_table_that_cannot_be_used_says_why(configurations, text, cause):
    with pytest.raises(InputError, match=cause):
        configurations(text)


@given(st.lists(st.floats(0, 1e12), min_size=1, max_size=20), st.booleans())
def test_numbers_come_back_exactly_with_either_decimal_mark(values, commas):
    text = "a;b\n" + "".join(f"0.25;{value!r}\n" for value in values)
    assert (
        parse_table((text.replace(".", ",") if commas else text).encode(), "file").frame["b"].tolist()
        == values
    )


@given(st.text(',;"\n\r 1.a#', max_size=30), st.integers(0, len(CLEAN)))
def test_damage_gives_a_table_or_a_message(configurations, junk, place):
    try:
        assert all(len(row) == 6 for row in configurations(CLEAN[:place] + junk + CLEAN[place:]))
    except InputError as error:
        assert "file" in str(error)


def test_text_cannot_act_as_a_formula_and_comes_back_unchanged(tmp_path):
    frame = pd.DataFrame({"source": ["=1+1", "'=x", "@a", 'say "hi", ok', "007"], "change": -1.5})
    write_table(frame, tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["source"][0] == "'=1+1"
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), frame)


def test_parquet_is_read_and_other_endings_are_refused(configurations, tmp_path):
    frame = parse_table(CLEAN.encode(), "file").frame
    write_table(frame, tmp_path / "t.parquet")
    assert read_configurations(tmp_path / "t.parquet", PAPER).to_numpy().tolist() == configurations(CLEAN)
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        write_table(frame, tmp_path / "t.xlsx")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_that_is_not_utf_8_is_refused_with_the_way_out(configurations, encoding):
    with pytest.raises(InputError, match="save it as UTF-8"):
        configurations("Zürich\n" + CLEAN, encoding)


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(configurations, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"read me": ["first"]}).to_excel(book, sheet_name="About", index=False)
        parse_table(CLEAN.encode(), "file").frame.to_excel(
            book, sheet_name="Tests", index=False, startrow=3, startcol=1
        )
        book.sheets["Tests"]["A1"] = "Candidates"
    assert read_configurations(tmp_path / "t.xlsx", PAPER).to_numpy().tolist() == configurations(CLEAN)
    assert parse_table((tmp_path / "t.xlsx").read_bytes(), "file", PAPER.names).other_sheets == ["About"]


def test_a_dict_or_a_list_of_them_is_a_table_and_strange_columns_are_named():
    declarations = Declarations(parameters=(*PAPER_PARAMETERS, RATE_HZ))
    assert parse_configurations({"Subs": "4"}, declarations).to_dict("list") == {"sub_count": [4]}
    listed = parse_configurations([{"sub_count": 3}, {"rate_hz": "1kHz"}], declarations)
    assert listed.to_dict("list") == {"sub_count": [3, 1], "rate_hz": [0, 1000]}
    assert ignored_columns(pd.DataFrame(columns=["Pub Count", "sub_cuont"]), declarations) == ["sub_cuont"]


def test_a_category_keeps_its_spelling_and_a_workloads_limit_binds_no_question(tmp_path):
    version, size = Parameter(name="version", type="category"), Parameter(name="size", min=28, max=100)
    (tmp_path / "t.csv").write_text("version,size\n4.10,5\n4.1,500\n,30\n")
    found = read_configurations(tmp_path / "t.csv", Declarations(parameters=(version, size)))
    assert found.fillna("unset").to_numpy().tolist() == [["4.10", 5], ["4.1", 500], ["unset", 30]]

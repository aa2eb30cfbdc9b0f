import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ddsq
from ddsq.errors import InputError
from ddsq.importing.inference import infer_scale
from ddsq.importing.sweeps import declare_parameters
from ddsq.spec.requirements import parse_requirements
from ddsq.store.selection import select

TABLE = pd.DataFrame(
    {
        "Vendor": ["a", "b", "a", "b", "a"],
        "Size (B)": [64, 1024, 16384, 64, 64],
        "depth": [1, None, 3, 2, 1],
        "Latency (ms)": [0.1 + 0.2, 2.5, None, 4, 0.1 + 0.2],
        "gain": [-1.5, 0, None, 7, -1.5],
    }
)
FLAGS = {"parameters": ["Vendor", "Size (B)", "depth"], "metrics": ["Latency (ms)", "gain"]}
COLUMNS = ["vendor", "size_b", "depth", "latency_ms", "gain"]
#: How many of each table's first columns are parameters, and how many tests gave no result in the next.
SWEEPS = {
    "ros2-hosts": (10, 102),
    "ros2-lossy-link": (6, 512),
    "vendor-throughput": (5, 0),
    "storm-wordcount": (6, 0),
}
SWEEPS |= {"hsmgp": (14, 0), "x264": (13, 0), "bdbc": (16, 0)}


@pytest.mark.parametrize("sweep", SWEEPS)
def test_the_measured_sweeps_import_whole(reference, store, sweep):
    path, (count, failed) = reference / f"sweeps/{sweep}.csv", SWEEPS[sweep]
    table = pd.read_csv(path).iloc[:, : count + 1]
    ddsq.import_results(path, "a", parameters=table.columns[:count], metrics=table.columns[count:])
    rows = select(store, "a").rows
    table.columns = table.columns.str.lower()
    pd.testing.assert_frame_equal(rows[table.columns], table, rtol=1e-12, check_dtype=False)
    assert rows["failed"].sum() == failed


@pytest.mark.parametrize("ending", ["frame", "csv", "parquet", "xlsx"])
def test_every_form_gives_the_same_rows_and_adds_nothing_to_another(tmp_path, store, ending):
    source = TABLE if ending == "frame" else tmp_path / f"t.{ending}"
    if ending != "frame":
        getattr(TABLE, "to_excel" if ending == "xlsx" else f"to_{ending}")(source, index=False)
    imported = ddsq.import_results(source, "a", **FLAGS)
    assert imported.outcomes["status"].tolist() == ["taken", "taken", "did not work", "taken", "taken"]
    rows = select(store, "a").rows
    pd.testing.assert_frame_equal(
        rows[COLUMNS], TABLE.set_axis(COLUMNS, axis=1), check_exact=ending != "xlsx"
    )
    assert set(ddsq.import_results(TABLE[::-1], "a").outcomes["status"]) == {"already there"}
    before = ddsq.load("a")
    shutil.rmtree(store.root / "datasets/a/parts")
    ddsq.rebuild("a")
    pd.testing.assert_frame_equal(ddsq.load("a"), before)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 4, 8, 16], {"type": "integer", "scale": "log"}),
        ([0, 10, 100, 1000], {"type": "integer", "scale": "log"}),
        ([0, 1, 2, 3, 4, 5, 6], {"type": "integer", "scale": "linear"}),
        ([0, 1], {"type": "integer", "scale": "linear"}),
        ([-100, 1, 10, 100], {"scale": "linear"}),
        ([0.001, 0.01, 0.1, None], {"type": "number", "scale": "log"}),
        (["512", "4KB", "1MB", "default"], {"type": "integer", "unit": "B"}),
        (["10 ms", "1s", "50 ms"], {"type": "integer", "unit": "ms"}),
        ([True, False, None], {"choices": {"off": 0, "on": 1}}),
        (["TCP", "tcp", "udp"], {"choices": {"TCP": "TCP", "udp": "udp"}}),
        ([1, 2.0, "auto"], {"choices": {"1": "1", "2": "2", "auto": "auto"}}),
    ],
)
def test_a_parameter_is_what_its_values_say_whatever_its_name(values, expected):
    for name in ("rate_hz", "reliability", "x"):
        [parameter] = declare_parameters(pd.DataFrame({name: values})).parameters
        assert {key: getattr(parameter, key) for key in expected} == expected
        assert parameter.default is parameter.min is parameter.max is None


@given(st.integers(1, 1000), st.integers(1, 50), st.integers(4, 30))
def test_even_steps_are_linear_and_even_factors_are_log(start, step, count):
    assert infer_scale(start + step * np.arange(count, dtype=float)) == "linear"
    assert infer_scale(start * (1.0 + step) ** np.arange(count)) == "log"


def test_any_header_works_afterwards_as_it_was_typed(store):
    headers = [
        "test",
        "source",
        "workload",
        "numCore",
        "CPU %",
        "CPU",
        "One-way latency",
        "Größe",
        "延迟",
        "a, b: c",
        "place",
    ]
    table = pd.DataFrame({header: [1, 2] for header in headers}).assign(latency_us=[5.0, 6], failed=[0.5, 1])
    ddsq.import_results(table, "a", parameters=headers, metrics=["latency_us", "failed"])
    declarations, rows = select(store, "a")
    for header in headers:
        assert rows[declarations.parameter(header).name].astype(int).tolist() == [1, 2]
    assert rows[declarations.metric("failed").name].tolist() == [0.5, 1]
    for text in ("numCore>=2", "CPU %>=2", "test=1", "latency_us<=5", "failed<1"):
        assert sum(map(len, parse_requirements(text, declarations))) == 1
    assert ddsq.import_results(table, "a").added == 0


def test_a_grown_table_adds_its_new_rows_and_widens_what_was_inferred(store):
    table = pd.DataFrame(
        {"n": [1, 1, 0.5, 1000, 30], "mode": ["a", "a", "b", None, "c"], "y": [None, None, 1, -2, 3]}
    )
    assert ddsq.import_results(table[:1], "a", parameters=["n", "mode"], metrics=["y"]).added == 1
    assert [ddsq.import_results(table[:size], "a").added for size in (2, 2, 5)] == [1, 0, 3]
    declarations, rows = select(store, "a")
    pd.testing.assert_frame_equal(rows[list(table)], table)
    assert (declarations.parameter("n").scale, declarations.metric("y").min) == ("log", None)
    assert list(declarations.parameter("mode").choices) == ["a", "b", "c"]


def test_naming_more_columns_later_doubles_no_row():
    first, second = TABLE[:3], TABLE[3:4]
    for part in (first, second):
        ddsq.import_results(part, "a", parameters=["Vendor"], metrics=["Latency (ms)"])
    assert [ddsq.import_results(part, "a", **FLAGS).added for part in (first, second)] == [0, 0]
    assert ddsq.import_results(first[["Vendor", "Latency (ms)"]], "a").added == 0
    pd.testing.assert_frame_equal(ddsq.load("a")[COLUMNS], TABLE[:4].set_axis(COLUMNS, axis=1))
    assert ddsq.import_results(second.assign(depth=9), "a").added == 1


def test_tests_that_failed_on_two_testbeds_are_two_results():
    ddsq.import_results(TABLE, "a", testbed="lab", **FLAGS)
    assert ddsq.import_results(TABLE.assign(gain=TABLE["gain"] + 1), "a", testbed="attic").added == 5
    assert ddsq.import_results(TABLE, "a", testbed="cellar").added == 0
    assert ddsq.load("a")["testbed"].value_counts().to_dict() == {"cellar": 5, "attic": 5}


def test_a_cell_merged_over_rows_holds_for_each(tmp_path):
    table = pd.DataFrame({"vendor": list("aab"), "n": [1, 2, 1], "y": [1.5, 2.5, 3.5]})
    table.set_index(["vendor", "n"]).to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    ddsq.import_results(tmp_path / "t.xlsx", "a", parameters=["vendor", "n"], metrics=["y"])
    pd.testing.assert_frame_equal(ddsq.load("a")[list(table)], table)


def test_a_unit_a_role_and_the_better_way_can_be_stated_also_afterwards(store):
    ddsq.import_results(TABLE, "a", **FLAGS)
    stated = {
        "parameters": ["depth:load:0=unlimited", "size (b):linear"],
        "metrics": "gain:dB:higher-is-better",
    }
    assert ddsq.import_results(TABLE, "a", **stated).added == 0
    ddsq.import_results(TABLE.assign(gain=1), "a")
    declarations = select(store, "a").declarations
    depth, size, gain = (
        declarations.parameter("depth"),
        declarations.parameter("Size (B)"),
        declarations.metric("gain"),
    )
    assert (depth.role, depth.zero_means, size.unit, size.scale) == ("load", "unlimited", "B", "linear")
    assert (gain.unit, gain.worse) == ("dB", "lower")


def test_rows_that_are_no_tests_and_cells_that_are_no_numbers_are_told(tmp_path):
    lines = [
        "Sweep of March",
        "mode;size;time",
        ";B;ms",
        "a;1;1,5",
        "b;2;timeout",
        "mode;size;time",
        "4.10;3;2 ms",
    ]
    (tmp_path / "t.csv").write_text("\n".join([*lines, "4.1;4;inf", "Total;;3,5", "Made by a script;;"]))
    outcomes = ddsq.import_results(
        tmp_path / "t.csv", "a", parameters=["mode,size"], metrics=["time:ms"]
    ).outcomes
    assert outcomes["status"].value_counts().to_dict() == {"left out": 4, "taken": 2, "did not work": 2}
    rows = ddsq.load("a")[["mode", "size", "time"]].fillna(-1)
    assert rows.to_numpy().tolist() == [["a", 1, 1.5], ["b", 2, -1], ["4.10", 3, 2], ["4.1", 4, -1]]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "--parameter Vendor 'Size (B)' depth --metric 'Latency (ms)' gain"),
        ({"parameters": ["depth"]}, "needs both"),
        ({"parameters": ["dept"], "metrics": ["gain"]}, "did you mean depth"),
        ({"parameters": ["gain"], "metrics": ["gain"]}, "both a parameter and a metric"),
        ({"parameters": ["depth:laod"], "metrics": ["gain"]}, "'laod' is not understood"),
        ({"parameters": ["depth"], "metrics": ["Vendor"]}, "holds no numbers"),
    ],
)
def test_a_mistake_in_the_flags_says_what_to_type(flags, cause):
    with pytest.raises(InputError) as refusal:
        ddsq.import_results(TABLE.assign(depth=[1, 2, 3, 2, 1]), "a", **flags)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_export_comes_back_with_its_declarations(tmp_path, store, ending):
    table = TABLE.assign(
        version=["4.10", "4.1", "007", None, "=1"], fast=[True, False] * 2 + [None], workload=list("xyxyx")
    )
    ddsq.import_results(
        table, "a", parameters=[*FLAGS["parameters"], "version,fast,workload"], metrics=FLAGS["metrics"]
    )
    ddsq.export("a", file := tmp_path / f"a.{ending}")
    assert [ddsq.import_results(file, name).added for name in "ab"] == [0, 5]
    pd.testing.assert_frame_equal(ddsq.load("b"), ddsq.load("a"), check_exact=True)
    assert select(store, "b").declarations == select(store, "a").declarations
    assert ddsq.import_results(table, "b").added == 0


def test_an_export_may_have_been_through_a_spreadsheet(tmp_path):
    ddsq.import_results(TABLE, "a", **FLAGS)
    ddsq.export("a", file := tmp_path / "a.csv")
    table = pd.concat([pd.read_csv(file), pd.DataFrame([{"result_id": "Total", "gain": 4}])])
    table.rename(columns=str.upper).to_excel(tmp_path / "a.xlsx", index=False)
    assert ddsq.import_results(tmp_path / "a.xlsx", "b").added == 5
    pd.testing.assert_frame_equal(ddsq.load("b")[COLUMNS], ddsq.load("a")[COLUMNS])


def test_the_command_takes_names_in_every_way_and_restores_a_pack(tmp_path, cli):
    TABLE.assign(note="x").to_csv(file := tmp_path / "t.csv", index=False)
    flags = ["--parameter", "Vendor", "Size (B):load", "--parameter=depth", "--metric", "gain,Latency (ms)"]
    printed = cli("import", *flags, file, "--name", "a").stdout
    assert "Added 5 to a: 4 taken, 1 did not work" in printed
    assert "Ignored in t.csv: note" in printed
    ddsq.pack("a", tmp_path / "a.ddsq")
    assert json.loads(cli("import", tmp_path / "a.ddsq", "--json").stdout)["counts"] == {"already there": 5}
    assert ddsq.import_results(tmp_path / "a.ddsq", "b").added == 5

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ddsq
from ddsq.cli.main import app
from ddsq.spec.standard import LATENCY_US
from tests.models.simulated import PAPER
from tests.support.output import simulated_table

ROWS = simulated_table(20)
FLAGS = "--datalen-bytes 1KB --sub-count 2 --reliability reliable --multicast no --durability 0 --pub-count"


def run(line):
    """In this process, which is quicker; an error is raised rather than printed."""
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ddsq.import_results(ROWS, "lab")


@pytest.mark.usefixtures("inline_jobs")
def test_train_then_predict_gives_every_column_for_each_row_in_order(cli):
    assert len(json.loads(run("train lab --json").stdout)["models"]) == 13
    asked = ROWS.loc[[7, 3, 7], PAPER.names].reset_index(drop=True)
    asked.loc[3] = [1000, 99, 2, 1, 0, 3]
    asked.to_csv("asked.csv", index=False)
    done = cli("predict", "lab", "--configs", "asked.csv", "-o", "out.csv")
    out = pd.read_csv("out.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(out[PAPER.names], asked)
    assert {column + end for column in PAPER.statistics for end in ("", "_low", "_high")} <= set(out)
    assert out["latency_us_mean"][:2].tolist() == pytest.approx(
        ROWS["latency_us_mean"][[7, 3]].tolist(), rel=0.1
    )
    assert out["extrapolated"].tolist() == [False, False, False, True]
    assert out["extrapolated_in"][3] == "pub_count durability"
    assert "pub_count is outside the training range (1 to" in done.stderr


def test_one_configuration_can_be_given_by_flags():
    run("train lab --metric latency_us")
    [row] = json.loads(run(f"predict lab {FLAGS} 2 --json").stdout)["predictions"]
    assert [row[name] for name in PAPER.names] == [1000, 2, 2, 1, 0, 0]
    assert f"{LATENCY_US.format(row['latency_us_99'])} (" in run(f"predict lab {FLAGS} 2").stdout


def test_flags_and_dicts_take_lists_and_ranges_and_saturation_is_named():
    ddsq.train("lab", "linear", ["latency_us", "avg_lost_samples_percentage"])
    done = run(f"predict lab {FLAGS} 1..3 --reliability 0,1 --metric latency")
    assert done.stdout.count(" ms ") >= 6
    assert "under saturation" in done.stderr
    assert "loss per subscriber 0%" in done.stderr
    one = ROWS[PAPER.names].iloc[0].to_dict()
    assert len(ddsq.predict("lab", one)) == 1
    sizes = ddsq.predict("lab", {**one, "datalen_bytes": "100..2KB"})["datalen_bytes"]
    assert sizes.tolist() == [100, 200, 500, 1000, 2000]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (f"{FLAGS} 0", "pub_count is at least 1"),
        (f"{FLAGS} many", "pub_count: 'many' is not a number"),
        (f"{FLAGS} 5..2", "no value lies in 5..2"),
        ("--pub-count 2", "add --datalen-bytes, --sub-count"),
    ],
)
def test_a_configuration_that_cannot_be_predicted_is_named(flags, cause):
    ddsq.train("lab", "linear", "latency_us")
    with pytest.raises(ddsq.DdsqError, match=cause):
        run(f"predict lab {flags}")


def test_a_misspelt_parameter_never_becomes_its_default():
    ddsq.train("lab", "linear", "latency_us")
    assert run(f"predict lab {FLAGS} 2 --multicats 1").exit_code == 2
    with pytest.raises(ddsq.DdsqError, match="did you mean multicast"):
        ddsq.predict("lab", ROWS.rename(columns={"multicast": "multicats"}))


@pytest.mark.usefixtures("inline_jobs")
def test_any_table_is_trained_predicted_and_evaluated():
    table = pd.DataFrame({"vendor": ["a", "b"] * 20, "size": np.arange(1, 41) * 10})
    table["time"] = (table["size"] * 2.0).mask((table["vendor"] == "b") & (table["size"] > 200))
    ddsq.import_results(table, "sweep", parameters=["vendor", "size"], metrics=["time"])
    run("train sweep")
    predicted = ddsq.predict("sweep", {"vendor": "a,b", "size": 335})
    assert predicted["time_low"][0] <= predicted["time"][0] <= predicted["time_high"][0]
    assert predicted["time"][0] == pytest.approx(670, rel=0.05)
    assert predicted["chance_of_working"].tolist() == pytest.approx([1, 0], abs=0.1)
    assert predicted["extrapolated_in"].tolist() == ["", "vendor size"]
    assert "Chance that the test works: 0%" in run("predict sweep --vendor b --size 400").stdout
    assert "Extrapolation" in run("evaluate sweep --model linear").stdout


def test_predictions_keep_the_callers_index_even_if_empty():
    ddsq.train("lab", "linear", "latency_us")
    assert ddsq.predict("lab", ROWS.loc[[9, 2]]).index.tolist() == [9, 2]
    assert ddsq.predict("lab", ROWS[:0]).columns.equals(ddsq.predict("lab", ROWS).columns)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"predict lab {FLAGS} 2", "no trained model; run `ddsq train lab`"),
        ("predict lab --pub-count 2 --configs asked.csv", "not both"),
        ("train lab --metric latncy_us", "did you mean latency_us"),
        ("train lab --model trees", "the models are auto, forest, linear"),
        ("train other", "no dataset named other"),
        (f"predict other {FLAGS} 2", "no dataset named other"),
    ],
)
def test_a_mistake_is_named(line, cause):
    with pytest.raises(ddsq.DdsqError, match=cause):
        run(line)


@pytest.mark.usefixtures("inline_jobs")
def test_evaluate_prints_model_beside_model_and_writes_every_score():
    printed = run(
        "evaluate lab --inside sub_count<=4 --model auto --model linear --metric latency_us -o s.csv"
    ).stdout
    assert all(
        word in printed for word in ("Interpolation", "Extrapolation", "latency_us_99", "auto", "linear")
    )
    assert len(pd.read_csv("s.csv")) == 2 * 2 * 20


@pytest.mark.usefixtures("inline_jobs")
def test_reproduce_prints_the_table_and_writes_scores_and_figures(tmp_path):
    ddsq.import_results(simulated_table(4, seed=2).assign(pub_count=20), "lab")
    assert "0.83 (583,673)" in run("reproduce lab --metric latency_us -o out/s.csv").stdout
    named = {"model", "split", "scaler", "transform", "metric", "statistic", "rows", "r2", "rmse"}
    assert named <= set(pd.read_csv("out/s.csv"))
    assert (tmp_path / "out/lab-figures.html").exists()

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.errors import ModelError
from ddsq.models.archive import from_bytes, to_bytes
from ddsq.models.fitting import ESTIMATORS, fit_model
from ddsq.models.saved import load_model
from ddsq.store.checks import sealed
from tests.models.simulated import PAPER
from tests.support.output import simulated_table

ROWS = simulated_table(12)
PATH = "models/lab/auto/latency_us.npz"


@pytest.fixture
def trained():
    ddsq.import_results(ROWS, "lab")
    ddsq.train("lab", metrics=["latency_us"])


def rewritten(content, **changes):
    np.savez(file := io.BytesIO(), **{**np.load(io.BytesIO(content[:-4])), **changes})
    return sealed(file.getvalue())


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_loaded_model_predicts_exactly_as_before(kind):
    model = fit_model(ROWS, PAPER, "latency_us", kind)
    pd.testing.assert_frame_equal(from_bytes(to_bytes(model)).predict(ROWS), model.predict(ROWS), rtol=0)


def test_a_model_records_its_data_scores_and_versions(store, trained):
    record = load_model(store, "lab", "latency_us").record
    assert (record["dataset_results"], record["rows"]) == (12, 12)
    assert record["versions"]["numpy"] == np.__version__
    assert 0 < record["scores"]["99"]["log_error"] < 1


def test_predicting_needs_no_scikit_learn(trained):
    code = (
        "import sys; sys.modules['sklearn'] = sys.modules['scipy'] = None; import ddsq; "
        "print(ddsq.predict('lab', ddsq.load('lab'))['latency_us_mean'].count())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "12\n"


def test_loading_runs_no_code_from_the_file(store, trained, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    foreign = np.frombuffer(json.dumps({"$part": "Path"}).encode(), np.uint8)
    for change in ({"array1": np.array([Trap()])}, {"model": foreign}):
        with pytest.raises(ModelError, match="damaged"):
            from_bytes(rewritten(store.read(PATH), **change))
    assert not (tmp_path / "ran").exists()


def test_a_damaged_or_later_file_says_what_to_do(store, trained):
    whole = store.read(PATH)
    for content, cause in ((whole[:500], "damaged"), (b"", "damaged"), (rewritten(whole, format=3), "later")):
        store.write(PATH, content)
        with pytest.raises(ModelError, match=f"{cause}.*ddsq train lab"):
            ddsq.predict("lab", ROWS)


def test_the_kind_trained_last_answers_and_the_others_are_kept(trained):
    before = ddsq.predict("lab", ROWS)
    ddsq.train("lab", "linear", ["latency_us"])
    assert ddsq.predict("lab", ROWS).attrs["models"] == {"latency_us": "linear"}
    pd.testing.assert_frame_equal(ddsq.predict("lab", ROWS, "auto"), before)


def test_predict_says_when_newer_results_exist(trained):
    assert ddsq.predict("lab", ROWS).attrs["notes"][-1].startswith("under saturation")
    ddsq.import_results(simulated_table(3, seed=2), "lab")
    assert "3 newer results" in ddsq.predict("lab", ROWS).attrs["notes"][-1]


def test_models_of_two_testbeds_never_share_a_row():
    for seed, (testbed, metric) in enumerate((("a", "latency_us"), ("b", "avg_throughput_mbps"))):
        ddsq.import_results(simulated_table(8, seed), "lab", testbed=testbed)
        ddsq.train("lab", "linear", [metric], where={"testbed": testbed})
    with pytest.raises(ddsq.DdsqError, match="--where"):
        ddsq.train("lab")
    with pytest.raises(ModelError, match="different testbeds"):
        ddsq.predict("lab", ROWS)


def test_no_flipped_bit_or_cut_goes_unnoticed(store, trained):
    whole, draw = store.read(PATH), np.random.default_rng(0)
    for place in draw.integers(len(whole), size=100).tolist():
        flipped = bytearray(whole)
        flipped[place] ^= 1 << draw.integers(8)
        for content in (bytes(flipped), whole[:place], whole[:-4]):
            store.write(PATH, content)
            with pytest.raises(ModelError, match=r"damaged.*ddsq train lab"):
                load_model(store, "lab", "latency_us")


def test_a_released_model_still_predicts(reference, tmp_path, monkeypatch):
    with tarfile.open(reference / "stores/v1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("DDSQ_DATA", str(tmp_path / "v1/store"))
    before = pd.read_csv(tmp_path / "v1/expected/table-predicted.csv")
    predicted = ddsq.predict("table", before[PAPER.names])
    assert set(before) <= set(predicted)
    assert (
        predicted["latency_us_mean"]
        .between(before["latency_us_mean_low"], before["latency_us_mean_high"])
        .all()
    )
    assert ddsq.predict("table", before[PAPER.names], "linear").attrs["models"] == {"latency_us": "linear"}
    pd.testing.assert_frame_equal(ddsq.predict("table", before[PAPER.names]), predicted)

import tarfile

import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.errors import InputError
from ddsq.importing.summarised import AUTOPERF_SERIES
from ddsq.spec.standard import PAPER_METRICS
from ddsq.store.run_results import add_run
from ddsq.workloads.perftest.statistics import PAPER_COLUMNS
from tests.support.output import LATENCIES, NAME, files_of, packed_run, seconds, simulated_table, write_files


def test_the_papers_table_keeps_its_values_and_only_sound_metrics_reach_a_model(reference):
    published = pd.read_csv(reference / "paper/dataset.csv")
    assert len(ddsq.import_results(reference / "paper/dataset.csv", "a").findings) == 8
    columns = published.columns.intersection(PAPER_COLUMNS)
    pd.testing.assert_frame_equal(ddsq.load("a")[columns], published[columns].astype(float))
    rows = ddsq.load("a", trusted=True)
    assert {each.name: count for each in PAPER_METRICS if (count := rows[each.column("mean")].count())} == {
        "latency_us": 1467,
        "avg_throughput_mbps": 1470,
        "avg_samples_per_sec": 1470,
        "avg_lost_samples_percentage": 1470,
        "avg_received_samples_percentage": 1470,
    }


@pytest.mark.parametrize("factor", [0.5, 2])
def test_one_wrong_total_costs_that_value_alone(factor):
    table = simulated_table(12)
    table.loc[3, table.filter(like="total_throughput_mbps").columns] *= factor
    ddsq.import_results(table, "a")
    assert np.flatnonzero(ddsq.load("a", trusted=True)[list(PAPER_COLUMNS)].isna().any(axis=1)).tolist() == [
        3
    ]
    assert ddsq.load("a")["untrusted"][3] == "total_throughput_mbps"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_export_comes_back_without_loss(store, tmp_path, ending):
    add_run(store, packed_run(workload_version="4.10", environment={"pi": {"cpu": "a, b"}}))
    ddsq.import_results(
        simulated_table(6).assign(total_throughput_mbps_mean=0).drop(columns="duration_sec"), "a"
    )
    ddsq.export("a", file := tmp_path / f"a.{ending}")
    assert ddsq.import_results(file, "a").added == 0
    ddsq.import_results(file, "b")
    pd.testing.assert_frame_equal(ddsq.load("b"), ddsq.load("a"), check_exact=True)


def test_exports_of_two_campaigns_that_share_an_id_both_arrive(store):
    add_run(store, packed_run())
    add_run(store, packed_run(files=files_of(latencies=[1, 2, 3]), campaign="b"))
    assert [ddsq.import_results(ddsq.load("b"), "a").added for _ in range(2)] == [1, 0]
    assert ddsq.load("a")["latency_us_mean"].tolist() == [545, 2]


def test_identical_rows_are_repeats_yet_a_second_import_adds_nothing():
    table = simulated_table(2).iloc[[0, 1, 0]]
    assert [ddsq.import_results(each, "a").added for each in (table, table[::-1])] == [3, 0]


def test_a_broken_row_does_not_stop_the_rest(tmp_path):
    table = simulated_table(4).astype(object)
    table.loc[1, "pub_count"], table.loc[2, "latency_us_99"] = "many", "#DIV/0!"
    (tmp_path / "t.csv").write_text(table.to_csv(index=False)[:-900])
    found = ddsq.import_results(tmp_path / "t.csv", "a")
    assert found.added == 2
    assert [detail[:10] for detail in found.outcomes["detail"]] == [
        "",
        "latency_us",
        "pub_count:",
        "line 5 has",
    ]


def test_predictions_are_not_taken_for_measurements():
    with pytest.raises(InputError, match="predictions"):
        ddsq.import_results(simulated_table(1).assign(extrapolated=False), "a")


def test_autoperfs_dataset_is_read_under_our_names():
    settings = {"experiment_name": [NAME], "latency_us_99%": 7.0}
    ddsq.import_results(
        pd.DataFrame({**settings, "avg_mbps_per_sub_mean": 3, "total_mbps_over_subs_mean": 6}), "a"
    )
    row = ddsq.load("a", trusted=True).iloc[0]
    assert row[["test", "latency_us_99", "total_throughput_mbps_mean"]].tolist() == [NAME, 7, 6]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_summarised_test_gives_what_its_raw_output_does(tmp_path, ending):
    latencies = LATENCIES * 3
    total, rate, mbps, lost, share = zip(*seconds(), strict=True)
    series = dict(zip(AUTOPERF_SERIES, (mbps, rate, lost, share, total), strict=True))
    columns = {f"sub_{n}_{name}": pd.Series(values) for n in (1, 0) for name, values in series.items()}
    table = pd.DataFrame({"latency_us": pd.Series(latencies), **columns, "total_mbps_over_subs": 0.0})
    getattr(table, f"to_{ending}")(tmp_path / f"{NAME}.{ending}")
    ddsq.import_results(tmp_path / f"{NAME}.{ending}", "a")
    ddsq.import_results(write_files(tmp_path / NAME, files_of(latencies=latencies)), "b")
    assert np.array_equal(ddsq.load("a")[list(PAPER_COLUMNS)], ddsq.load("b")[list(PAPER_COLUMNS)])
    assert ddsq.import_results(tmp_path, "c").added == 1


def test_the_long_table_gives_a_row_for_each_run_and_no_padded_total():
    run = {"latency_us": [9, 1, 2, 3, 4], "avg_mbps_per_sub": [5, 7, *[None] * 3], "total_mbps_over_subs": 0}
    ddsq.import_results(
        pd.concat(pd.DataFrame({"experiment_name": NAME, "run_n": n, **run}) for n in (1, 2)), "a"
    )
    rows = ddsq.load("a")
    assert rows[["latency_us_mean", "avg_throughput_mbps_mean"]].to_numpy().tolist() == [[2.5, 6]] * 2
    assert rows["total_throughput_mbps_mean"].isna().all()


def test_other_words_for_statistics_are_read_and_unknown_columns_are_named(reference):
    table = pd.read_csv(reference / "samples/reported/other-headers.csv")
    ddsq.import_results(reference / "samples/reported/other-headers.csv", "a")
    assert ddsq.load("a")[["latency_us_50", "latency_us_99"]].iloc[0].tolist() == [37_671, 68_125.4]
    imported = ddsq.import_results(table.assign(latency_us_p999=1, operator="x"), "a")
    assert (imported.added, imported.notes) == (0, ["Ignored in frame: latency_us_p999, operator"])


def test_a_table_that_is_not_utf_8_is_refused(reference):
    with pytest.raises(InputError, match=r"not UTF-8 text \(line 2\): save it as UTF-8"):
        ddsq.import_results(reference / "samples/reported/windows-1252.csv", "a")


def test_a_row_with_no_result_did_not_work_and_a_rate_is_a_parameter():
    table = simulated_table(1).iloc[[0, 0, 0]].assign(rate_hz=[0, 10, 20]).reset_index(drop=True)
    table.loc[1:, list(PAPER_COLUMNS)] = np.nan
    assert ddsq.import_results(table[:2], "a").outcomes["status"].tolist() == ["taken", "did not work"]
    assert ddsq.import_results(table[2:], "a").added == 1
    assert ddsq.load("a")["rate_hz"].tolist() == [0, 10, 20]


def test_what_the_first_release_imported_is_not_added_again(reference, tmp_path, monkeypatch):
    with tarfile.open(reference / "stores/v1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("DDSQ_DATA", str(tmp_path / "v1/store"))
    for _ in range(2):
        for name, source in (("lab", "inputs/lab"), ("table", "inputs/table.csv")):
            assert set(ddsq.import_results(tmp_path / "v1" / source, name).outcomes["status"]) == {
                "already there"
            }
        for name in ("lab", "table", "demo"):
            assert ddsq.import_results(tmp_path / f"v1/expected/{name}.csv", name).added == 0
            assert ddsq.rebuild(name).problems == []

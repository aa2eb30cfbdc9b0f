import pytest

import ddsq
from ddsq.campaign.file import Campaign
from ddsq.errors import InputError
from ddsq.store.campaigns import save_campaign
from ddsq.store.runs import add_run, finished_tests, read_run
from ddsq.store.selection import trusted_rows
from tests.support.output import NAME, files_of, packed_run, simulated_table, write_files


def submit(store, **fields):
    save_campaign(
        store, Campaign(name="a", testbed="lab", workload="perftest", space={"pub_count": 1}, **fields), 1
    )


def test_a_run_is_kept_and_gives_one_row_however_often_it_arrives(store):
    packed = packed_run(environment={"pi": {"kernel": "6.1"}})
    add_run(store, packed)
    add_run(store, packed_run(attempt=2))
    [row] = ddsq.load("a").to_dict("records")
    assert (row["result_id"], row["testbed"], row["run_sec"]) == (f"{NAME}.1", "lab", 12.5)
    assert (row["latency_us_mean"], row["total_samples_per_sec_mean"]) == (545, 3100)
    assert "kernel" in row["environment"]
    assert read_run(store, "a", f"{NAME}.1") == packed


def test_a_run_may_lose_every_ping_but_not_a_subscriber(store):
    add_run(store, packed_run(files=files_of(latencies=[])))
    assert ddsq.load("a")["latency_us_mean"].isna().all()
    with pytest.raises(InputError, match=r"1 of 2 subscribers, sub_1\.csv is empty"):
        add_run(store, packed_run(f"{NAME}.2", {**files_of(), "sub_1.csv": ""}))
    with pytest.raises(InputError, match="damaged"):
        add_run(store, b"junk")


def test_imported_results_fill_the_lowest_open_repeats(store, tmp_path):
    assert finished_tests(store, "a") == set()
    add_run(store, packed_run(f"{NAME}.2"))
    for folder in ("run1", "run_2"):
        write_files(tmp_path / "in" / NAME / folder, files_of())
    ddsq.import_results(tmp_path / "in", "a")
    assert finished_tests(store, "a") == {f"{NAME}.{repeat}" for repeat in (1, 2, 3)}


@pytest.mark.parametrize("submitted_first", [True, False])
def test_results_imported_under_a_campaigns_name_pool_with_its_runs(store, tmp_path, submitted_first):
    if submitted_first:
        submit(store, shaping={"rate": "6mbit"})
    ddsq.import_results(write_files(tmp_path / NAME, files_of()), "a")
    submit(store, shaping={"rate": "6mbit"})
    add_run(store, packed_run(f"{NAME}.2", shaping="rate=6mbit"))
    assert trusted_rows(store, "a")[["testbed", "shaping"]].to_numpy().tolist() == [["lab", "rate=6mbit"]] * 2


@pytest.mark.parametrize("other", [{"testbed": "attic"}, {"workload": "cyclone"}, {"shaping": "loss=1%"}])
def test_other_conditions_are_not_pooled_unasked(store, tmp_path, other):
    submit(store)
    add_run(store, packed_run())
    ddsq.import_results(write_files(tmp_path / NAME, files_of()), "a", **other)
    with pytest.raises(InputError, match=r"--where .* --pool"):
        trusted_rows(store, "a")
    assert len(trusted_rows(store, "a", other)) == 1
    assert len(trusted_rows(store, "a", pool=True)) == 2


def test_running_totals_are_kept_for_the_commonest_duration(store):
    ddsq.import_results(simulated_table(3).assign(duration_sec=[30, 60, 30]), "a")
    rows = trusted_rows(store, "a")
    assert rows["avg_received_samples_mean"].isna().tolist() == [False, True, False]
    assert rows["avg_throughput_mbps_mean"].notna().all()
    assert trusted_rows(store, "a", pool=True)["avg_received_samples_mean"].notna().all()

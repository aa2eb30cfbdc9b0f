import pytest

import ddsq
from ddsq.campaign.sampling import expand
from ddsq.errors import InputError
from ddsq.store.checks import DamagedFileError
from ddsq.store.ended import ended_tests
from ddsq.store.records import load_attempts, read_attempt, save_attempt, save_failure
from ddsq.store.run import read_manifest
from ddsq.store.run_results import add_run, read_run
from ddsq.store.selection import select
from tests.store.samples import run_in, submit
from tests.support.output import NAME, files_of, write_files


def still_to_run(store, campaign):
    return [test.id for test in ended_tests(store, campaign).missing(expand(campaign))]


def test_a_run_is_kept_and_gives_one_row_however_often_it_arrives(store):
    campaign = submit(store)
    packed = run_in(campaign, environment={"pi": {"kernel": "6.1"}})
    add_run(store, packed)
    add_run(store, run_in(campaign, attempt=2))
    [row] = ddsq.load("a").to_dict("records")
    assert (row["result_id"], row["testbed"], row["run_sec"]) == (f"{NAME}.1", "lab", 12.5)
    assert (row["latency_us_mean"], row["total_samples_per_sec_mean"]) == (545, 3100)
    assert "kernel" in row["environment"]
    assert read_run(store, "a", f"{NAME}.1") == packed


def test_output_with_no_result_is_told_from_a_damaged_zip(store):
    with pytest.raises(InputError):
        add_run(store, run_in(submit(store), files={"pub_0.csv": "", "sub_0.csv": ""}))
    with pytest.raises(DamagedFileError):
        add_run(store, b"junk")


def test_a_failure_is_a_row_until_the_test_gives_a_result(store):
    campaign = submit(store)
    packed = run_in(campaign, failure="sub_0 was killed")
    save_attempt(store, read_manifest(packed), packed)
    save_failure(store, read_manifest(packed), packed)
    [row] = select(store, "a").rows.to_dict("records")
    assert (row["failed"], row["sub_count"], row["notes"]) == (True, 2, "sub_0 was killed")
    assert [each.failure for each in ended_tests(store, campaign).tests] == ["sub_0 was killed"]
    assert [read_attempt(store, run) for run in load_attempts(store, "a")] == [packed]
    add_run(store, run_in(campaign))
    assert select(store, "a").rows["failed"].tolist() == [False]


def test_imported_results_stand_for_repeats(store, tmp_path):
    campaign = submit(store, repeats=4)
    add_run(store, run_in(campaign, repeat=1))
    for folder in ("run1", "run_2"):
        write_files(tmp_path / "in" / NAME / folder, files_of())
    ddsq.import_results(tmp_path / "in", "a")
    assert still_to_run(store, campaign) == [f"{NAME}.2"]


@pytest.mark.parametrize("submitted_first", [True, False])
def test_results_imported_under_a_campaigns_name_take_its_testbed_and_link(store, tmp_path, submitted_first):
    if submitted_first:
        submit(store, shaping={"rate": "6mbit"})
    ddsq.import_results(write_files(tmp_path / NAME, files_of()), "a")
    campaign = submit(store, shaping={"rate": "6mbit"})
    assert still_to_run(store, campaign) == []
    add_run(store, run_in(campaign))
    found = select(store, "a").rows[["testbed", "shaping", "link_rate_mbps"]]
    assert found.to_numpy().tolist() == [["lab", "rate=6mbit", 6]] * 2


@pytest.mark.parametrize("other", [{"testbed": "attic"}, {"workload": "cyclone"}, {"shaping": "loss=5%"}])
def test_an_import_that_recorded_other_conditions_is_not_done(store, tmp_path, other):
    campaign = submit(store)
    ddsq.import_results(write_files(tmp_path / NAME, files_of()), "a", **other)
    assert still_to_run(store, campaign) == [f"{NAME}.1"]


def test_an_import_with_no_link_is_none_of_the_links_of_a_sweep(store, tmp_path):
    campaign = submit(store, space={"sub_count": 2, "link_loss_percent": [0, 5]})
    ddsq.import_results(write_files(tmp_path / NAME, files_of()), "a")
    assert len(still_to_run(store, campaign)) == 2


def test_what_is_done_follows_the_columns_when_the_campaign_is_edited(store):
    add_run(store, run_in(submit(store, shaping={"rate": "1mbit"})))
    assert len(still_to_run(store, submit(store, shaping={"rate": "100mbit"}))) == 1
    wider = submit(store, workload=["perftest", "cyclone"], space={"sub_count": 2, "link_rate_mbps": 1})
    [left] = ended_tests(store, wider).missing(expand(wider))
    assert left.configuration["workload"] == "cyclone"

import gzip
import json
import shutil
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.errors import InputError
from ddsq.importing import importer, sources
from ddsq.spec.tests import parse_autoperf_name
from ddsq.store.run_results import add_run
from ddsq.workloads.perftest.statistics import PAPER_COLUMNS
from tests.support.output import NAME, files_of, packed_run, publisher_csv, subscriber_csv, write_files

OTHER = NAME.replace("100B", "200B")


@pytest.fixture
def tree(tmp_path):
    write_files(tmp_path / "in" / NAME, files_of())
    write_files(tmp_path / "in" / OTHER, files_of(OTHER))
    return tmp_path / "in"


def outcomes(source, **options):
    found = ddsq.import_results(source, "a", **options).outcomes
    return {place: (status, detail) for place, status, detail in found.to_numpy()}


def test_the_real_campaign_gives_the_expected_statistics(reference):
    ddsq.import_results(reference / "samples/campaign.tar.xz", "a")
    expected = pd.read_csv(reference / "samples/campaign-expected.csv")
    found = (
        ddsq.load("a").set_index("test").loc[[parse_autoperf_name(name).name for name in expected["test"]]]
    )
    # The expected percentages come from Perftest's own, which are rounded for each subscriber.
    rounding = np.outer(
        found["sub_count"], [0.005 if "percentage" in column else 0 for column in PAPER_COLUMNS]
    )
    assert np.allclose(
        found[list(PAPER_COLUMNS)], expected[list(PAPER_COLUMNS)], rtol=1e-8, atol=1e-9 + rounding
    )
    assert (found["untrusted"] + found["notes"] == "").all()


def test_the_real_quirks_are_taken_or_explained(reference):
    found = outcomes(reference / "samples/quirks")
    rows = ddsq.load("a", trusted=True)
    rows = rows.set_index(rows["source"].str.partition("/")[0])
    columns = ["latency_us_mean", "latency_us_99", "avg_throughput_mbps_mean"]
    assert rows.loc["older-names", columns].tolist() == pytest.approx([1205.573, 1473.63, 18.76], abs=0.001)
    columns = ["latency_us_mean", "avg_throughput_mbps_mean", "total_throughput_mbps_50"]
    assert rows.loc["many-participants", columns].tolist() == pytest.approx(
        [37_262.544, 4.602, 92], abs=0.001
    )
    assert rows.loc["summarised", "total_throughput_mbps_min"] > 0
    assert rows.loc["stderr-splits-a-row", ["sub_count", "multicast", "latency_count"]].tolist() == [
        75,
        1,
        1000,
    ]
    assert found["summary-without-rows"][0] == found["licence-lines-only"][0] == "left out"
    assert "no latency (pub_0.csv has a summary but no rows)" in found["summary-without-rows"][1]
    assert "may not have been reliable" in found["killed-subscriber"][1]
    killed = "600SEC_100B_1P_1S_BE_UC_0DUR_100LC"
    assert ddsq.import_results(reference / "samples/quirks/killed-subscriber", "a", test=killed).added == 0
    [row] = ddsq.load("a", trusted=True).query("source == 'killed-subscriber'").to_dict("records")
    assert row["avg_throughput_mbps_10"] > 0
    assert (row["reliability"], row["avg_lost_samples_percentage_mean"]) == (0, pytest.approx(78.6, abs=0.5))


def test_every_layout_is_found_and_leftovers_are_not(tmp_path):
    pub, sub = publisher_csv(), subscriber_csv()
    old = "10s_100B_1P_2S_rel_uc_0dur_100lc"
    files = {
        f"{old}/run1_redo/pub_0_output.csv": pub,
        f"{old}/run1_redo/sub_0.csv": sub,
        f"{old}/run1_redo/sub_1_output.csv": sub,
        f"{old}/run1_redo/leftovers/sub_7.csv": sub,
        f"{old}/run1_redo/logs/sub_0.log": sub,
        f"{old}/run_2/vm1_output/pub_output.csv": "Expires soon\n",
        f"{old}/run_2/vm2_output/pub_output.csv": pub,
        f"{old}/run_2/vm1_output/sub_output.csv": sub,
        f"{old}/run_2/vm2_output/sub_output.csv": sub,
        "progress.json": "{}",
    }
    assert outcomes(write_files(tmp_path / "in", files)) == {
        f"{old}/run1_redo": ("taken", ""),
        f"{old}/run_2": ("taken", ""),
    }
    assert ddsq.load("a")["total_samples_per_sec_mean"].tolist() == [3100, 3100]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_importing_twice_adds_nothing_whatever_the_wrapping(tree, tmp_path, store, kind):
    assert ddsq.import_results(shutil.make_archive(tmp_path / "packed", kind, tree), "a").added == 2
    assert ddsq.import_results(tree, "a").added == ddsq.import_results(tree / NAME, "a").added == 0
    assert len(store.names("datasets/a/imports")) == 1


def test_a_backup_copy_is_not_a_second_test(tree):
    shutil.copytree(tree / NAME, tree / "backup" / NAME)
    assert outcomes(tree)[f"backup/{NAME}"] == ("left out", f"a copy of {NAME}")


def test_a_missing_subscriber_gives_no_total(tree):
    (tree / NAME / "sub_1.csv").unlink()
    assert outcomes(tree)[NAME] == ("taken in part", "no totals: rows from 1 of 2 subscribers")
    row = ddsq.load("a").iloc[0]
    assert row.filter(like="total_").isna().all()
    assert row["avg_samples_per_sec_mean"] == 1550


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"sub_1.csv": subscriber_csv(length=64)}, "100 bytes, but sub_1.csv reports 64"),
        (
            {"pub_0.csv": "RTI Perftest 3.3.0\n\tReliability: Best Effort\n" + publisher_csv()},
            "reports best effort",
        ),
        (dict.fromkeys(files_of(), ""), "pub_0.csv is empty"),
    ],
)
def test_a_broken_test_is_left_out_and_does_not_stop_the_rest(tree, files, cause):
    write_files(tree / NAME, files)
    status, detail = outcomes(tree)[NAME]
    assert status == "left out"
    assert cause in detail
    assert ddsq.load("a")["test"].tolist() == [OTHER]


def test_a_running_total_that_goes_backwards_is_not_trusted(tree):
    write_files(tree / NAME, {"sub_0.csv": subscriber_csv().replace(" 6000,", "   60,")})
    assert "goes backwards" in outcomes(tree)[NAME][1]
    row = ddsq.load("a", trusted=True).iloc[0]
    assert np.isnan(row["avg_received_samples_mean"])
    assert row["latency_us_mean"] == 545


def test_a_name_corrects_what_was_assumed_without_one(tmp_path):
    nameless, name = write_files(tmp_path / "case", files_of()), NAME.replace("UC_0", "MC_2")
    assert "taken to be reliable and unicast" in outcomes(nameless)["case"][1]
    with pytest.raises(InputError, match="--duration"):
        ddsq.import_results(nameless, "a", test=name.removeprefix("10SEC_"))
    assert outcomes(nameless, test=name.removeprefix("10SEC_"), duration="10s")["case"][0] == "relabelled"
    assert outcomes(nameless)["case"][0] == outcomes(nameless, test=name)["case"][0] == "already there"
    assert ddsq.load("a")["test"].tolist() == [name]


def test_one_name_is_not_given_to_several_tests(tree):
    with pytest.raises(InputError, match="--test names one test, but there are 2"):
        ddsq.import_results(tree, "a", test=NAME)


def test_importing_with_other_provenance_relabels_and_a_rebuild_keeps_that(tree, store):
    ddsq.import_results(tree, "a")
    assert outcomes(tree, testbed="lab", shaping="Rate=6mbit")[NAME][0] == "relabelled"
    add_run(store, packed_run())
    before = ddsq.load("a")
    assert before["shaping"].tolist() == ["rate=6mbit", "rate=6mbit", "none"]
    shutil.rmtree(store.root / "datasets/a/parts")
    assert ddsq.rebuild("a")[:3] == (3, 3, [])
    pd.testing.assert_frame_equal(
        ddsq.load("a").set_index("result_id"), before.set_index("result_id"), check_like=True
    )


def test_an_interrupted_import_can_be_run_again(tree, monkeypatch):
    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(importer, "FLUSH_ROWS", 1)
    with pytest.raises(KeyboardInterrupt):
        ddsq.import_results(tree, "a", progress=interrupt)
    assert ddsq.import_results(tree, "a").added == 1
    assert ddsq.rebuild("a")[:3] == (2, 0, [])


def test_an_archive_writes_nothing_outside_the_store_and_expands_only_so_far(tmp_path, monkeypatch):
    packed = tmp_path / "deep" / "in.zip"
    packed.parent.mkdir()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files_of().items():
            archive.writestr(f"../{NAME}/{name}", text)
        archive.writestr("padding.txt", bytes(2_000_000))
    assert ddsq.import_results(packed, "a").added == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["deep", "store"]
    monkeypatch.setattr(sources, "EXPANSION_FLOOR", 10**6)
    with pytest.raises(InputError, match="expands past the limit"):
        ddsq.import_results(packed, "b")


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE])
def test_a_tar_that_declares_too_much_is_refused_before_it_is_read(tmp_path, kind):
    header = tarfile.TarInfo("pub_0.csv")
    header.type, header.size = kind, 10**9
    (tmp_path / "in.tgz").write_bytes(gzip.compress(header.tobuf()))
    with pytest.raises(InputError, match="expands past the limit"):
        ddsq.import_results(tmp_path / "in.tgz", "a")


def test_the_commands_report_what_they_did(tree, tmp_path, cli):
    (tree / NAME / "pub_0.csv").unlink()
    printed = cli("import", tree, "--name", "a").stdout
    assert "1 taken in part" in printed
    assert "no latency: there is no pub_0.csv" in printed
    cli("export", "a", "-o", tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["latency_us_mean"].fillna(-1).tolist() == [-1, 545]
    assert json.loads(cli("datasets", "--json").stdout)[0]["tests"] == 2
    assert "No such file" in cli("import", tmp_path / "gone", "--name", "a", fails=True).stderr

import json
import shutil
import zipfile
from datetime import UTC, datetime

import pandas as pd
import pytest

import ddsq
from ddsq.api import housekeeping
from ddsq.campaign.sampling import expand
from ddsq.errors import DdsqError, InputError, StoreError
from ddsq.models.targets import MODELS
from ddsq.store import packs
from ddsq.store.contents import MODEL_KINDS
from ddsq.store.datasets import dataset_state
from ddsq.store.ended import ended_tests
from ddsq.store.exclusions import add_exclusion
from ddsq.store.records import load_campaign, load_failures
from ddsq.store.selection import select
from ddsq.store.store import FolderStore
from tests.store.samples import files_in, measure
from tests.support.output import LATENCIES

TEST = "10SEC_200B_1PUB_2SUB_REL_UC_0DUR_100LC"
USERS_FILES = (
    "notes.txt",
    "datasets/mine.csv",
    "datasets/a/notes.txt",
    "datasets/a/parts/mine.parquet",
    "datasets/a/runs/backup.zip",
    "records/a/plan.json",
    "models/a/weights.npz",
    "models/a/v2/latency_us.npz",
)


def lengths(store, name="a"):
    return (select(store, name).rows["datalen_bytes"] // 100).tolist()


def test_show_gives_settings_results_and_series(full, cli, tmp_path):
    for typed in (f"{TEST}.1", TEST.lower(), "10SEC_5000B_1P_2S_REL_UC_0DUR_100LC"):
        details = ddsq.show("a", typed)
        assert (details.settings["sub_count"], details.results["latency_us_mean"]) == (2, 545)
        assert list(details.series[0].values) == LATENCIES
    assert ddsq.show("a", "10SEC_1000B_1PUB_2SUB_REL_UC_0DUR_100LC").failure == "sub_0 was killed"
    with pytest.raises(InputError, match=f"did you mean {TEST}.1"):
        ddsq.show("a", f"{TEST}.7")
    printed = cli("show", "a", TEST, "-o", tmp_path / "series.csv").stdout
    assert all(word in printed for word in ("200 B", "545 µs", "█"))
    assert pd.read_csv(tmp_path / "series.csv")["value"].tolist()[:10] == LATENCIES
    assert json.loads(cli("show", "a", TEST, "--json").stdout)["series"][0]["values"] == LATENCIES


@pytest.mark.parametrize(
    ("choice", "gone"),
    [
        ({"tests": TEST}, [2]),
        ({"since": "2025-01-01T12:00:05Z", "until": datetime(2025, 1, 1, 13, tzinfo=UTC)}, [3, 4]),
        ({"since": "2025-01-01 18:30+00:00"}, [10]),
        ({"where": ["datalen_bytes>=0.8KB", "source=run", "latency_us_mean>500us"]}, [8, 9]),
        ({"where": {"datalen_bytes": "5KB"}}, [50]),
    ],
)
def test_exclusions_take_results_out_of_answers_until_they_are_undone(full, choice, gone):
    before, state = lengths(full), dataset_state(full, "a")
    assert len(ddsq.exclude("a", reason="a door was open", **choice).ids) == len(gone)
    assert lengths(full) == [each for each in before if each not in gone]
    assert dataset_state(full, "a") != state
    assert len(ddsq.load("a")) == 10
    ddsq.exclude("a", reason="a door was open", undo=True)
    assert (lengths(full), dataset_state(full, "a")) == (before, state)


def test_an_exclusion_survives_rebuild_and_can_be_undone_in_part(full, cli):
    cli("exclude", "a", "--where", "datalen_bytes=200..400", "--reason", "=fan")
    shutil.rmtree(full.root / "datasets/a/parts")
    ddsq.rebuild("a")
    ddsq.exclude("a", TEST, undo=True)
    assert sorted(lengths(full)) == [2, 5, 6, 7, 8, 9, 10, 50]
    assert ddsq.load("a").dropna(subset="excluded")["excluded"].tolist() == ["a backup ran", "=fan", "=fan"]
    assert len(ddsq.load("a", trusted=True)) == 7


def test_excluding_nothing_or_everything_by_mistake_is_refused(full):
    for arguments, message in [
        ({"reason": "x"}, "say which"),
        ({"tests": TEST}, "say why"),
        ({"reason": "x", "since": "tuesday"}, "is not a time"),
        ({"reason": "x", "since": "2h"}, "they ran from 2025-01-0"),
        ({"tests": TEST, "undo": True}, "none of those"),
    ]:
        with pytest.raises(InputError, match=message):
            ddsq.exclude("a", **arguments)


def test_only_results_excluded_to_be_measured_again_are_missing(full):
    add_exclusion(full, "a", [f"{TEST}.1"], "a door was open", again=True)
    campaign = load_campaign(full, "a")[0]
    assert [test.id for test in ended_tests(full, campaign).missing(expand(campaign))] == [f"{TEST}.2"]


def test_renaming_and_removing_take_all_that_ddsq_made_and_nothing_else(full):
    rows, made = ddsq.load("a"), files_in(full.root)
    for path in USERS_FILES:
        full.write(path, b"mine")
    ddsq.rebuild("a")
    ddsq.rename("a", "b")
    pd.testing.assert_frame_equal(ddsq.load("b"), rows)
    assert (load_campaign(full, "b")[0].name, load_failures(full, "b")[0].campaign) == ("b", "b")
    assert full.read("models/b/linear/latency_us.npz") == made["models/a/linear/latency_us.npz"]
    assert ddsq.rebuild("b").problems == []
    assert ddsq.datasets()["name"].tolist() == ["b"]
    ddsq.remove("b")
    assert set(files_in(full.root)) == {*USERS_FILES, "store.json"}
    assert not list(full.root.glob("*/b"))
    assert set(MODELS) <= set(MODEL_KINDS)


def test_a_name_that_is_taken_or_missing_is_refused(full):
    measure(full, 0, "b")
    before = files_in(full.root)
    for names, message in [
        ("ab", "named b already"),
        ("aa", "that name already"),
        ("cd", "no dataset named c"),
    ]:
        with pytest.raises(DdsqError, match=message):
            ddsq.rename(*names)
    with pytest.raises(InputError, match="cannot be a name"):
        ddsq.remove("../a")
    assert files_in(full.root) == before


def test_remove_asks_first(full, cli):
    assert "pass --yes" in cli("remove", "a", input="", fails=True).stderr
    assert "10 results, 9 raw runs" in cli("remove", "a", input="y\n").stderr
    assert ddsq.datasets().empty


class Interrupted(FolderStore):
    """Dies at its nth change."""

    def __init__(self, root, changes):
        super().__init__(root)
        self.changes = changes

    def count(self):
        self.changes -= 1
        if self.changes < 0:
            raise KeyboardInterrupt

    def write(self, path, content):
        self.count()
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def delete(self, path):
        self.count()
        super().delete(path)


def whole_datasets(store, names):
    """Each is whole, or refused."""
    whole = []
    for name in names:
        try:
            assert (len(select(store, name).rows), load_campaign(store, name)[1]) == (10, 1)
            whole.append(name)
        except StoreError as refusal:
            assert "run it again" in str(refusal) or "no dataset named" in str(refusal)
    return whole


@pytest.mark.parametrize("command", ["rename", "remove", "restore"])
def test_an_interrupted_command_leaves_no_partial_dataset_and_is_finished_by_running_it_again(
    full, full_folder, monkeypatch, tmp_path, command
):
    ddsq.pack("a", tmp_path / "a.ddsq")
    run, expected = {
        "rename": (lambda: ddsq.rename("a", "b"), ["b"]),
        "remove": (lambda: ddsq.remove("a"), []),
        "restore": (
            lambda: packs.restore_pack(housekeeping.open_store(), tmp_path / "a.ddsq", "b"),
            ["a", "b"],
        ),
    }[command]
    files = len(files_in(full_folder)) - 1
    steps = {"rename": 2 * files + 6, "remove": files + 3, "restore": files + 2}[command]
    for changes in {
        1,
        2,
        5,
        files,
        files + 1,
        files + 2,
        files + 3,
        files + 4,
        steps - 3,
        steps - 2,
        steps - 1,
    }:
        if changes >= steps:
            continue
        shutil.rmtree(full.root)
        shutil.copytree(full_folder, full.root)
        dying = Interrupted(full.root, changes)
        monkeypatch.setattr(housekeeping, "open_store", lambda dying=dying: dying)
        with pytest.raises(KeyboardInterrupt):
            run()
        assert whole_datasets(full, "ab") or command == "remove"
        dying.changes = 1000
        run()
        assert whole_datasets(full, "ab") == expected
        assert len(files_in(full.root)) == 1 + files * len(expected)


def test_a_pack_is_restored_whole(full, tmp_path, monkeypatch, cli):
    made, rows = files_in(full.root), ddsq.load("a")
    cli("pack", "a", cwd=tmp_path)
    monkeypatch.setenv("DDSQ_DATA", str(tmp_path / "theirs"))
    cli("import", tmp_path / "a.ddsq")
    assert files_in(tmp_path / "theirs") == {path: made[path] for path in made.keys() - {"store.json"}}
    assert [ddsq.import_results(tmp_path / "a.ddsq", name).added for name in "ab"] == [0, 10]
    pd.testing.assert_frame_equal(ddsq.load("b"), rows)


def test_a_pack_adds_to_an_older_copy_of_its_dataset_and_to_no_other(full, tmp_path):
    ddsq.pack("a", tmp_path / "a.ddsq")
    measure(full, 3, "older")
    assert packs.restore_pack(full, tmp_path / "a.ddsq", "older").added == 7
    ddsq.import_results(pd.DataFrame({"x": [1], "y": [2.0]}), "other", parameters=["x"], metrics=["y"])
    with pytest.raises(InputError, match="another --name"):
        packs.restore_pack(full, tmp_path / "a.ddsq", "other")


@pytest.mark.parametrize(
    "member",
    [
        "../outside.txt",
        "datasets/NAME/runs/../../b/runs/x.1.zip",
        "testbeds/lab.toml",
        "records/b/error.json",
    ],
)
def test_a_pack_with_any_other_file_is_refused_whole(full, tmp_path, member):
    with zipfile.ZipFile(ddsq.pack("a", tmp_path / "a.ddsq"), "a") as archive:
        archive.writestr(member, full.read("records/a/error.json"))
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="no part of a dataset"):
        ddsq.import_results(tmp_path / "a.ddsq", "c")
    assert files_in(tmp_path) == before


def test_a_damaged_pack_restores_nothing(full, tmp_path):
    content = ddsq.pack("a", tmp_path / "a.ddsq").read_bytes()
    middle, before = len(content) // 2, files_in(full.root)
    for damaged in (content[:middle], content[:middle] + b"\xff" * 9 + content[middle + 9 :], content[:60]):
        (tmp_path / "a.ddsq").write_bytes(damaged)
        with pytest.raises(StoreError, match="is damaged; nothing was imported"):
            ddsq.import_results(tmp_path / "a.ddsq", "c")
    assert files_in(full.root) == before

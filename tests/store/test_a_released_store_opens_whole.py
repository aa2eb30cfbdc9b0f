import random
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ddsq
from ddsq.campaign.file import read_campaign
from ddsq.campaign.sampling import expand
from ddsq.errors import DdsqError
from ddsq.spec.link import Shaping
from ddsq.store import parts
from ddsq.store.contents import Kind, own_files
from ddsq.store.ended import ended_tests
from ddsq.store.records import load_failures
from ddsq.store.run_results import add_run
from ddsq.store.selection import select
from ddsq.store.upgrades import distortion
from tests.store.samples import files_in

NAMES = ("crash", "demo", "half", "lab", "table")


@pytest.fixture
def released(reference, tmp_path, store):
    """The folder of its inputs and exports. The store itself is the test's."""
    with tarfile.open(reference / "stores/v1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "v1/store").rename(store.root)
    return tmp_path / "v1"


def assert_as_released(rows, released, name):
    expected = pd.read_csv(
        released / f"expected/{name}.csv", dtype={"workload_version": "str", "untrusted": "str"}
    )
    expected = expected.fillna({"untrusted": ""}).astype(rows.dtypes[expected.columns])
    pd.testing.assert_frame_equal(rows[expected.columns], expected, rtol=1e-12)


def test_it_has_the_same_rows_and_reading_writes_nothing(released, store, tmp_path):
    before = files_in(store.root)
    assert ddsq.datasets()["tests"].tolist() == [1, 27, 6, 7, 120]
    for name in NAMES:
        assert_as_released(ddsq.load(name), released, name)
        assert len(select(store, name).rows) == len(ddsq.load(name)) + (name == "crash")
    ddsq.export("lab", tmp_path / "lab.csv")
    exported = pd.read_csv(tmp_path / "lab.csv")
    assert exported[["link_rate_mbps", "link_loss_percent"]].drop_duplicates().to_numpy().tolist() == [[6, 1]]
    assert "declarations" not in exported
    [failure] = load_failures(store, "crash")
    assert (failure.failure, failure.configuration["datalen_bytes"]) == ("sub_0 was killed by signal 6", 3160)
    assert ddsq.show("demo", ddsq.load("demo")["result_id"][0]).series
    assert ddsq.show("lab", "300SEC_64000B_1P_3S_BE_MC_0DUR_100LC").series
    assert files_in(store.root) == before


def test_importing_again_adds_nothing(released):
    assert ddsq.import_results(released / "inputs/lab", "lab").added == 0
    assert ddsq.import_results(released / "inputs/table.csv", "table").added == 0
    for name in NAMES:
        assert ddsq.import_results(released / f"expected/{name}.csv", name).added == 0
        assert_as_released(ddsq.load(name), released, name)
        ddsq.export(name, released / "today.csv")
        ddsq.import_results(released / "today.csv", f"{name}-copy")
        pd.testing.assert_frame_equal(ddsq.load(f"{name}-copy"), ddsq.load(name))


def test_its_datasets_still_predict(released):
    expected = pd.read_csv(released / "expected/table-predicted.csv")
    predicted = ddsq.predict("table", expected.iloc[:, :6], metrics="latency_us")
    inside = predicted["latency_us_mean"].between(
        expected["latency_us_mean_low"], expected["latency_us_mean_high"]
    )
    assert inside.mean() >= 0.9


def test_its_half_finished_campaign_lacks_two_tests(released, store):
    campaign = read_campaign(released / "inputs/half.toml")
    left = ended_tests(store, campaign).missing(expand(campaign))
    assert sorted(test.id for test in left) == [
        f"2SEC_16000B_1PUB_1SUB_{each}_UC_0DUR_100LC.1" for each in ("BE", "REL")
    ]


def test_rebuild_gives_its_parts_checksums_and_keeps_their_ids(released, store):
    for name in NAMES:
        before = ddsq.load(name)
        done = ddsq.rebuild(name)
        assert (done.rebuilt, done.restored, done.problems) == (len(before), 0, [])
        assert all(part.checksum for part in parts.list_parts(store, name))
        same = [
            "result_id",
            "test",
            "testbed",
            "workload",
            "shaping",
            "measured_at",
            "source",
            "latency_us_99",
        ]
        pd.testing.assert_frame_equal(ddsq.load(name)[same], before[same])


def test_damage_to_a_part_with_no_checksum_gives_no_traceback_and_rebuild_mends_it(released, store):
    [part], draw = parts.list_parts(store, "lab"), random.Random(1)
    original, right = store.read(part.path), ddsq.load("lab")
    noticed = 0
    for _ in range(40):
        content = bytearray(original)
        content[draw.randrange(len(content))] ^= 1 << draw.randrange(8)
        (store.root / part.path).write_bytes(content)
        try:
            assert ddsq.load("lab")["result_id"].equals(right["result_id"])
        except DdsqError:
            noticed += 1
    assert noticed
    table = pq.read_table(pa.BufferReader(original))
    position = table.column_names.index("latency_us_99")
    pq.write_table(
        table.set_column(position, "latency_us_99", table["latency_us_max"]), store.root / part.path
    )
    assert ddsq.rebuild("lab").changed == 7
    assert ddsq.load("lab")["latency_us_99"].equals(right["latency_us_99"])
    assert len(own_files(store, "lab", Kind.SET_ASIDE)) == 1


def test_rebuild_mends_an_index_and_a_failure_that_have_no_checksum(released, store):
    rows = ddsq.load("lab")[["result_id", "test", "latency_us_99"]]
    [index], [failure] = (
        own_files(store, "lab", Kind.INDEX),
        own_files(store, "crash", Kind.FAILED_RUN_RECORD),
    )
    store.write(index.path, store.read(index.path)[:-8] + bytes(8))
    store.write(failure.path, store.read(failure.path).replace(b"3160B", b"3161B"))
    for name in ("lab", "crash"):
        done = ddsq.rebuild(name)
        assert (len(done.mended), done.problems) == (1, [])
    pd.testing.assert_frame_equal(ddsq.load("lab")[rows.columns], rows)
    assert load_failures(store, "crash")[0].configuration["datalen_bytes"] == 3160


def test_runs_on_a_link_that_was_distorted_keep_their_values_and_are_not_trusted(released, store, tmp_path):
    [part] = parts.list_parts(store, "crash")
    table = pq.read_table(store.root / part.path)
    label = "rate=10mbit delay=5ms"
    pq.write_table(
        table.set_column(table.column_names.index("shaping"), "shaping", [[label]]), store.root / part.path
    )
    [run] = own_files(store, "crash", Kind.RUN)
    with (
        zipfile.ZipFile(store.root / run.path) as source,
        zipfile.ZipFile(tmp_path / "run.zip", "w") as spooled,
    ):
        for name in source.namelist():
            manifest = (
                source.read(name).replace(b'"none"', f'"{label}"'.encode()).replace(b'"crash"', b'"later"')
            )
            spooled.writestr(name, manifest)
    add_run(store, (tmp_path / "run.zip").read_bytes())
    for name in ("crash", "later"):
        [row] = ddsq.load(name).to_dict("records")
        assert (row["link_delay_ms"], "not trusted" in row["notes"], row["latency_us_mean"] > 0) == (
            5,
            True,
            True,
        )
        assert ddsq.load(name, trusted=True)["latency_us_mean"].isna().all()


@pytest.mark.parametrize(
    ("label", "distorted"),
    [
        ("rate=6mbit", False),
        ("delay=5ms loss=1%", False),
        ("rate=6mbit loss=1%", True),
        ("delay=5ms jitter=1ms", True),
    ],
)
def test_which_links_were_distorted(label, distorted):
    assert bool(distortion(Shaping.parse(label))) == distorted

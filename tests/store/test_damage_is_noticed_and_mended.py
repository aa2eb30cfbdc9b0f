import json
import random
import shutil
from collections import Counter

import pandas as pd
import pytest

import ddsq
from ddsq.errors import DdsqError, StoreError
from ddsq.importing.bundles import read_bundle
from ddsq.models.archive import from_bytes
from ddsq.store import part_rows, parts
from ddsq.store.contents import Kind, own_files
from ddsq.store.datasets import count_results, dataset_state
from ddsq.store.run import unpack_run
from ddsq.store.selection import select
from ddsq.store.store import MARKER, FolderStore
from tests.store.samples import add, files_in


def damaged(content, draw):
    """One flipped bit, or a cut."""
    position = draw.randrange(len(content))
    if draw.random() < 0.25:
        return content[:position]
    return content[:position] + bytes([content[position] ^ 1 << draw.randrange(8)]) + content[position + 1 :]


def part_of(store, path):
    return parts.parse_part(store, path.rpartition(".")[0] + ".parquet")


#: How ddsq reads each kind of file.
READERS = {
    Kind.PART: lambda store, path: part_rows.read_rows(store, part_of(store, path)).table,
    Kind.INDEX: lambda store, path: parts.read_index(store, part_of(store, path)),
    Kind.RUN: lambda store, path: unpack_run(store.read(path)),
    Kind.FAILED_RUN: lambda store, path: unpack_run(store.read(path)),
    Kind.BUNDLE: read_bundle,
    Kind.MODEL: lambda store, path: from_bytes(store.read(path)).record,
}


def test_no_flipped_bit_or_cut_gives_another_value_or_a_traceback(full):
    files = {file.kind: file.path for file in own_files(full, "a")}
    assert set(files) == set(Kind) - {Kind.SET_ASIDE}
    draw, noticed = random.Random(1), Counter()
    for kind, path in [*files.items(), (Kind.RECORD, MARKER), (Kind.RECORD, "records/a/campaign.json")]:
        read, original = READERS.get(kind, FolderStore.read_json), full.read(path)
        right = read(full, path)
        for _ in range(200):
            (full.root / path).write_bytes(damaged(original, draw))
            try:
                assert read(full, path) == right, path
            except DdsqError:
                noticed[kind] += 1
        (full.root / path).write_bytes(original)
    assert min(noticed[kind] for kind in files) > 100


def test_rebuild_mends_each_file_or_says_what_is_lost(full, full_folder):
    right, draw = select(full, "a").rows, random.Random(2)
    files = {file.kind: file.path for file in own_files(full, "a")}
    paths = {*files.values(), MARKER, *(file.path for file in own_files(full, "a", Kind.PART))}
    for path in sorted(paths):
        shutil.rmtree(full.root)
        shutil.copytree(full_folder, full.root)
        content = full.read(path)
        full.write(path, cut := content[: draw.randrange(len(content))])
        done = ddsq.rebuild("a")
        irreplaceable = path in (
            files[kind] for kind in (Kind.RUN, Kind.BUNDLE, Kind.FAILED_RUN, Kind.EXCLUSION)
        )
        assert [path in line for line in (done.problems if irreplaceable else done.mended)] == [True], done
        assert bool(done.problems) == irreplaceable
        assert [full.read(file.path) for file in own_files(full, "a", Kind.SET_ASIDE)] == [cut]
        assert [each.run.failure for each in ddsq.logs("a")] == ["sub_0 was killed"]
        if path != files[Kind.EXCLUSION]:
            pd.testing.assert_frame_equal(select(full, "a").rows, right)
    again = ddsq.rebuild("a")
    assert (again.restored, again.changed, again.problems, again.mended) == (0, 0, [], [])


def test_a_damaged_part_names_the_way_out_and_rebuild_takes_it(full, cli):
    right = ddsq.load("a")
    for file in own_files(full, "a", Kind.PART, Kind.INDEX):
        full.write(file.path, damaged(full.read(file.path), random.Random(3)))
    with pytest.raises(StoreError, match="ddsq rebuild a"):
        ddsq.load("a")
    assert ddsq.datasets().empty
    assert "Rebuilt 10 results of a, of which 10 had been lost" in cli("rebuild", "a").stdout
    by_id = (rows.sort_values("result_id", ignore_index=True) for rows in (ddsq.load("a"), right))
    pd.testing.assert_frame_equal(*by_id)


def test_rebuilding_a_whole_dataset_leaves_its_models_current(full):
    before = dataset_state(full, "a")
    assert ddsq.rebuild("a").rebuilt == 10
    assert dataset_state(full, "a") == before


def test_rows_with_no_raw_output_are_said_to_be_lost(store):
    add(store, [1, 2])
    add(store, [3])
    [part] = [part for part in parts.list_parts(store, "a") if part.rows == 2]
    store.write(part.path, b"PAR1")
    [problem] = ddsq.rebuild("a").problems
    assert "2 of its 2 results have no raw output" in problem
    assert count_results(store, "a") == 1


def test_a_damaged_part_is_never_merged_and_does_not_stop_a_campaign(store):
    add(store, [0])
    [part] = parts.list_parts(store, "a")
    store.write(part.path, damaged(store.read(part.path), random.Random(1)))
    for number in range(1, 2 * parts.FAN_IN):
        add(store, [number])
    assert part in parts.list_parts(store, "a")
    assert count_results(store, "a") == 2 * parts.FAN_IN


def test_a_later_format_is_refused_and_not_taken_for_damage(full):
    record = json.loads(full.read("records/a/campaign.json"))
    full.write("records/a/campaign.json", json.dumps(record | {"format": 3}).encode())
    before = files_in(full.root)
    for call in (ddsq.load, ddsq.rebuild):
        with pytest.raises(StoreError, match="later ddsq; upgrade"):
            call("a")
    assert files_in(full.root) == before

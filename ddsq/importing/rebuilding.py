"""Works out a dataset's rows again from the raw output and the imported files that the store keeps."""

from typing import NamedTuple

from ddsq.errors import DdsqError
from ddsq.importing.importer import FLUSH_ROWS
from ddsq.importing.kept import imports_folder, read_kept
from ddsq.importing.reading import read_unit
from ddsq.jobs import Progress
from ddsq.store.datasets import add_results, missing_dataset
from ddsq.store.rows import Row, frame_of
from ddsq.store.runs import runs_folder, summarise_run
from ddsq.store.store import Store


class Rebuilt(NamedTuple):
    rebuilt: int
    restored: int  #: those of them that the dataset had lost
    problems: list[str]


def rebuild(store: Store, name: str, progress: Progress | None = None) -> Rebuilt:
    """Rows are replaced where they stand, and none is removed, so a campaign may run meanwhile."""
    paths = [
        f"{folder}/{file}"
        for folder in (imports_folder(name), runs_folder(name))
        for file in store.names(folder)
    ]
    if not paths:
        raise missing_dataset(store, name)
    waiting: dict[str, Row] = {}
    rebuilt, restored, problems = set[str](), 0, list[str]()
    for done, path in enumerate(paths, 1):
        try:
            rows = (
                [summarise_run(store.read(path))[1]]
                if path.endswith(".zip")
                else _rows(store, path, problems)
            )
            waiting.update({row.description["result_id"]: row for row in rows})
        except DdsqError as error:
            problems.append(f"{path}: {error}")
        if waiting and (len(waiting) >= FLUSH_ROWS or done == len(paths)):
            restored += add_results(store, name, frame_of(list(waiting.values())), replace=True)
            rebuilt.update(waiting)
            waiting = {}
        if progress:
            progress(done, len(paths))
    return Rebuilt(len(rebuilt), restored, problems)


def _rows(store: Store, path: str, problems: list[str]) -> list[Row]:
    rows = []
    for kept in read_kept(store, path):
        found = {row.outcome.place: row for row in read_unit(kept.label, kept.files, kept.duration_sec).rows}
        for place, fields in kept.rows.items():
            if place in found:
                found[place].description.update(fields)
                rows.append(found[place])
            else:
                problems.append(f"{path}: {place} can no longer be read")
    return rows

"""Which of a folder's files are the output of which participant, and of which test."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ddsq.workloads.perftest.banner import Banner
from ddsq.workloads.perftest.blocks import Side
from ddsq.workloads.perftest.output import ParticipantOutput, read_runs, side_in

TEXT_ENDINGS = (".csv", ".tsv", ".json", ".txt", ".out", ".log", ".err", ".stdout", ".stderr")
_SIDE = r"(pub|sub)(?:lisher|scriber)?"
_FILE_NAME = re.compile(
    rf"(?P<prefix>.*[^a-z])??{_SIDE}[_-]?(\d{{1,6}})?(?:[_-]output)?\.(?:csv|tsv|json|txt|out|log)",
    re.IGNORECASE,
)
#: What to take out of the names of one test's files, so that they are equal and those of other tests are not.
_PARTICIPANT_PARTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_SIDE}s?[_-]?\d*",  # run1-pub_0
        rf"{_SIDE}s?\d*",  # sub1_run1
        rf".*{_SIDE}s?\d*",  # pi2-sub1-run1
        rf"{_SIDE}.*",  # run1-sub1-pi2
    )
]


class FileName(NamedTuple):
    side: Side
    number: int | None
    prefixed: bool


class ParticipantFile(NamedTuple):
    path: str
    side: Side
    number: int | None
    runs: list[ParticipantOutput]

    @property
    def measured(self) -> bool:
        return any(run.measured for run in self.runs)


def parse_file_name(path: str) -> FileName | None:
    """Such as `sub_3_output.csv` or `node-pub0.log`."""
    match = _FILE_NAME.fullmatch(path.rpartition("/")[2])
    if not match:
        return None
    side: Side = "pub" if match[2].lower() == "pub" else "sub"
    return FileName(side, int(match[3]) if match[3] else None, bool(match["prefix"]))


def read_participants(files: Mapping[str, bytes], one_test: bool) -> list[ParticipantFile]:
    """One for each process, in the order of their numbers. Its stderr may lie beside its stdout.

    In the files of `one_test`, a number means the same process in every machine's folder.
    """
    processes: dict[object, list[ParticipantFile]] = defaultdict(list)
    for path in sorted(files, key=lambda path: (path.endswith(".log"), path)):
        name = parse_file_name(path)
        is_plain = name is not None and not name.prefixed
        side = name.side if name and is_plain else side_in(files[path]) or (name and name.side)
        if not side:
            continue
        runs = read_runs(files[path], side)
        number = name.number if name else runs[0].banner.number
        stem = path.rpartition(".")[0] or path
        if is_plain:
            folder = "" if one_test and number is not None else path.rpartition("/")[0]
            stem = f"{folder}/{number}"
        processes[side, stem].append(ParticipantFile(path, side, number, runs))
    return sorted(map(_joined, processes.values()), key=lambda file: file.number or 0)


def _joined(files: list[ParticipantFile]) -> ParticipantFile:
    """The first of one process's files that has results, with the banner of another if it has none."""
    chosen = max(files, key=lambda file: (any(run.rows for run in file.runs), file.measured))
    banners = [file.runs[-1].banner for file in files if file is not chosen and file.runs[-1].banner.settings]
    if not banners:
        return chosen

    def banner_of(run: ParticipantOutput) -> Banner:
        return run.banner if run.banner.settings else banners[0]

    return chosen._replace(runs=[run._replace(banner=banner_of(run)) for run in chosen.runs])


def split_tests(files: list[ParticipantFile]) -> dict[str, list[ParticipantFile]]:
    """By what their names have in common; under "" if they are one test. Only one publisher of a test measures."""
    if _timing(files) < 2:
        return {"": files}
    for part in _PARTICIPANT_PARTS:
        tests = defaultdict(list)
        for file in files:
            stem = re.sub(r"\.[a-z]+$", "", file.path)
            tests[part.sub("", stem).strip("/_-. ")].append(file)
        if all(_timing(test) < 2 and any(file.side == "pub" for file in test) for test in tests.values()):
            return tests
    return {"": files}


def _timing(files: list[ParticipantFile]) -> int:
    return sum(file.side == "pub" and file.measured for file in files)

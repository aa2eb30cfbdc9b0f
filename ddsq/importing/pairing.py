"""Which run in each participant's file belongs to which test. A scan has several, and Perftest appends."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddsq.importing.participants import ParticipantFile
from ddsq.spec.standard import DATALEN_BYTES
from ddsq.spec.tests import Test
from ddsq.workloads.perftest.output import ParticipantOutput, last_run

#: What tells runs apart besides their numbers.
_TELLING = ("reliability", "multicast", "rate_hz", "ping_pong", "batching", "transport", "security")


class RunOutputs(NamedTuple):
    """One test's part of each participant's file."""

    length: int
    publishers: dict[str, ParticipantOutput]
    subscribers: dict[str, ParticipantOutput]

    @property
    def outputs(self) -> dict[str, ParticipantOutput]:
        return {**self.publishers, **self.subscribers}


def _run_of(length: int, outputs: Sequence[tuple[ParticipantFile, ParticipantOutput]]) -> RunOutputs:
    publishers, subscribers = (
        {file.path: output for file, output in outputs if file.side == side} for side in ("pub", "sub")
    )
    return RunOutputs(length, publishers, subscribers)


def named_runs(files: Sequence[ParticipantFile], named: Test) -> Iterator[RunOutputs]:
    """Runs of other lengths are left over from earlier tests, unless the banner says that this is a scan."""
    length = int(named.configuration[DATALEN_BYTES.name] or 0)
    scans = [file.runs[-1].banner.lengths for file in files if len(file.runs[-1].banner.lengths) > 1]
    if scans and length in scans[0]:
        yield from all_runs(files)
    else:
        yield _run_of(length, [(file, last_run(file.runs, length)) for file in files])


def all_runs(files: Sequence[ParticipantFile]) -> Iterator[RunOutputs]:
    """One for each data length, or several if runs were appended. These are paired from the last backwards."""

    def length_of(run: ParticipantOutput) -> int:
        return min(run.lengths or run.banner.lengths or (0,))

    measured = [length_of(run) for file in files for run in file.runs if run.measured]
    stated = [length_of(run) for file in files for run in file.runs]
    lengths = list(dict.fromkeys(filter(None, measured))) or [max(stated, default=0)]
    for length in lengths:
        own = [[run for run in file.runs if length_of(run) in (length, 0)] for file in files]
        most = max((sum(run.measured for run in runs) for runs in own), default=0)
        own = [
            runs if len(runs) <= most else [run for run in runs if run.measured] or runs[-1:] for runs in own
        ]
        for back in range(max(most, 1), 0, -1):
            pairs = zip(files, own, strict=True)
            yield _run_of(length, [(file, runs[-back]) for file, runs in pairs if len(runs) >= back])


def content_digest(run: RunOutputs) -> str:
    """The same whatever test the output is said to be of. It is part of stored ids, so it must never change."""
    digest = hashlib.sha256(str(run.length).encode())
    for name, output in run.outputs.items():
        digest.update(output.values[:, : 1000 if name in run.publishers else 3].tobytes())
        summary = list(itertools.islice(output.summary.values(), 4))
        digest.update(repr((summary, [output.banner.settings.get(each) for each in _TELLING])).encode())
    return digest.hexdigest()[:12]

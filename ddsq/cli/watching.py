"""Draws campaign statuses: live on a terminal, and as a line for each change elsewhere."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ddsq.cli.output import console
from ddsq.queue.status import Status

BAR_WIDTH = 24


def details(status: Status) -> list[str]:
    lines = [*status.notes, *status.troubles]
    if status.current:
        lines.insert(0, status.activity)
    if status.error is not None:
        lines.append(f"cross-validated latency log error {status.error:.3f}")
    if status.failed and not all(failure.refused for failure in status.recent_failures):
        lines.append(f"`ddsq logs {status.name}` says why tests failed")
    return lines


def drawing(statuses: Sequence[Status]) -> RenderableType:
    parts: list[RenderableType] = []
    for status in statuses:
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(max(1, status.total), status.done + status.failed, width=BAR_WIDTH)
        row.add_row(Text(status.name, "bold"), Text(status.state), bar, Text(status.counts))
        parts += [row, *(Text(f"  {line}") for line in details(status))]
    return Group(*parts)


def plain(status: Status) -> str:
    return "\n  ".join([f"{status.name} {status.state}: {status.counts}", *details(status)])


def print_statuses(statuses: Sequence[Status]) -> None:
    console().print(drawing(statuses) if sys.stdout.isatty() else "\n".join(map(plain, statuses)))


@contextmanager
def live_statuses(stderr: bool) -> Iterator[Callable[[Sequence[Status]], None]]:
    screen = console(stderr)
    if screen.is_terminal:
        with Live(console=screen, auto_refresh=False) as live:
            yield lambda statuses: live.update(drawing(statuses), refresh=True)
        return
    shown: dict[str, object] = {}

    def log_changes(statuses: Sequence[Status]) -> None:
        for status in statuses:
            gist = status.state, status.done, status.failed, status.notes, status.troubles
            between_tests = status.state == "running" and not status.current
            if gist != shown.get(status.name) and not between_tests:
                shown[status.name] = gist
                screen.print(plain(status).replace("\n  ", "; "), soft_wrap=True)

    yield log_changes

"""How every command prints. Results go to stdout; progress, notes and errors go to stderr."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from ddsq.jobs import Progress


def console(stderr: bool = False) -> "Console":
    """Users' text stays text: no markup. Output to a file or pipe is not wrapped to a terminal's width."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    """Frames inside `value` become lists of records, and NaN becomes null."""
    from pydantic_core import to_json

    def records(frame: Any) -> Any:
        return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))

    print(to_json(value, indent=2, inf_nan_mode="null", fallback=records).decode())


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> "Table":
    from rich import box
    from rich.table import Table

    drawn = Table(
        title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True
    )
    for header in headers:
        drawn.add_column(header, overflow="fold")
    for row in rows:
        drawn.add_row(*map(str, row))
    return drawn


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    console().print(table(headers, rows, title))


@contextmanager
def progress_bar(description: str) -> Iterator["Progress"]:
    """A bar on a terminal; nothing elsewhere."""
    from rich import progress

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    hidden = not sys.stderr.isatty()
    with progress.Progress(*columns, console=console(stderr=True), transient=True, disable=hidden) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)

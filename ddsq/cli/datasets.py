"""`datasets`, `export` and `rebuild`."""

from pathlib import Path
from typing import Annotated

import typer

from ddsq.cli.options import AsJson, DatasetName, Where, parse_where
from ddsq.cli.output import note, print_json, print_table, progress_bar
from ddsq.spec.units import counted

app = typer.Typer()


@app.command()
def datasets(as_json: AsJson = False) -> None:
    """List the datasets in the store."""
    from ddsq.api.datasets import survey

    listed, problems = survey()
    if as_json:
        print_json(listed)
    elif not listed.empty:
        print_table([column.capitalize() for column in listed], listed.to_numpy())
    elif not problems:
        note("There are no datasets yet; add one with `ddsq import` or `ddsq submit`.")
    _end_with(problems)


@app.command()
def export(
    name: DatasetName,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv or .parquet file.")],
    where: Where = None,
    as_json: AsJson = False,
) -> None:
    """Write a dataset as a table with one row for each test."""
    from ddsq.api import datasets

    rows = datasets.export(name, output, parse_where(where))
    if as_json:
        print_json({"name": name, "tests": rows, "path": output})
    else:
        print(f"Wrote {counted(rows, 'test')} to {output}")


@app.command()
def rebuild(name: DatasetName, as_json: AsJson = False) -> None:
    """Check a dataset's files, and work its rows out again from the raw output."""
    from ddsq.api import datasets

    with progress_bar("Rebuilding") as progress:
        done = datasets.rebuild(name, progress)
    if as_json:
        print_json(done._asdict())
    else:
        print(
            f"Rebuilt {counted(done.rebuilt, 'result')} of {name}, of which {done.restored:,} had been lost"
        )
        if done.changed:
            print(f"{counted(done.changed, 'result')} differed from the raw output, which now counts")
        for mended in done.mended:
            print(f"Mended: {mended}")
    _end_with(done.problems)


def _end_with(problems: list[str]) -> None:
    for problem in problems:
        note(f"error: {problem}")
    if problems:
        raise typer.Exit(1)

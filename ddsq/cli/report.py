"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from ddsq.cli.options import AsJson, DatasetName, Pool, Where, parse_where
from ddsq.cli.output import print_json, progress_bar

app = typer.Typer()


@app.command()
def report(
    name: DatasetName,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The page; NAME.html by default.")
    ] = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """Write one self-contained HTML page about a campaign or dataset."""
    from ddsq.api.report import write_report

    with progress_bar("Writing the report") as progress:
        path = write_report(name, output or f"{name}.html", parse_where(where), pool, progress)
    if as_json:
        print_json({"name": name, "path": path})
    else:
        print(f"Wrote {path}")

"""`import`, `export`, `datasets`, `rebuild` and `convert`."""

from pathlib import Path
from typing import Annotated

import typer

from ddsq.cli.options import AsJson, DatasetName
from ddsq.cli.output import note, print_json, print_table, progress_bar

app = typer.Typer()
DETAILS_SHOWN = 15


@app.command("import")
def import_results(
    path: Annotated[
        Path, typer.Argument(help="A folder tree, a zip or tar archive, or a CSV or Parquet table.")
    ],
    name: Annotated[str, typer.Option(help="The dataset to add to; a campaign's name counts them as done.")],
    testbed: Annotated[str | None, typer.Option(help="Where they were measured.")] = None,
    workload: Annotated[str | None, typer.Option(help="What measured them, if not perftest.")] = None,
    shaping: Annotated[str | None, typer.Option(help="none, or such as 'rate=100mbit loss=1%'.")] = None,
    test: Annotated[str | None, typer.Option(help="The test's name, if its folder does not give it.")] = None,
    duration: Annotated[
        str | None, typer.Option(help="For names and tables without one, such as 10min.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add raw results or a dataset table to a dataset. Importing twice adds nothing."""
    from ddsq.api import data

    with progress_bar("Importing") as progress:
        added, outcomes, findings = data.import_results(
            path, name, testbed, workload, shaping, test, duration, progress
        )
    counts = {status: int(count) for status, count in outcomes["status"].value_counts().items()}
    if as_json:
        print_json(
            {"name": name, "added": added, "counts": counts, "untrusted": findings, "outcomes": outcomes}
        )
        return
    print(
        f"Added {added:,} to {name}: " + ", ".join(f"{count:,} {status}" for status, count in counts.items())
    )
    remarkable = outcomes[outcomes["detail"] != ""].sort_values("status", kind="stable")
    shown = remarkable.groupby("status").head(DETAILS_SHOWN)
    if len(shown):
        print_table(("What", "Outcome", "Why"), shown.to_numpy())
    if len(shown) < len(remarkable):
        print(f"and {len(remarkable) - len(shown):,} more; --json lists them all")
    if findings:
        print("Not trusted:", *findings, sep="\n  ")


@app.command()
def export(
    name: DatasetName,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv or .parquet file.")],
    as_json: AsJson = False,
) -> None:
    """Write a dataset as a table with one row for each test."""
    from ddsq.api import data

    rows = data.export(name, output)
    if as_json:
        print_json({"name": name, "tests": rows, "path": output})
    else:
        print(f"Wrote {rows:,} tests to {output}")


@app.command()
def datasets(as_json: AsJson = False) -> None:
    """List the datasets in the store."""
    from ddsq.api import data

    listed = data.datasets()
    if as_json:
        print_json(listed)
    elif listed.empty:
        note("There are no datasets yet; add one with `ddsq import` or `ddsq submit`.")
    else:
        print_table([column.capitalize() for column in listed], listed.to_numpy())


@app.command()
def rebuild(name: DatasetName, as_json: AsJson = False) -> None:
    """Work out a dataset's rows again from the raw output that the store keeps."""
    from ddsq.api import data

    with progress_bar("Rebuilding") as progress:
        done = data.rebuild(name, progress)
    if as_json:
        print_json(done._asdict())
    else:
        print(f"Rebuilt {done.rebuilt:,} results of {name}, of which {done.restored:,} had been lost")
    for problem in done.problems:
        note(f"error: {problem}")
    raise typer.Exit(bool(done.problems))


@app.command()
def convert(
    config: Annotated[Path, typer.Argument(metavar="AUTOPERF_CONFIG", help="A JSON or TOML config.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Gets campaigns/ and testbeds/.")],
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn an AutoPerf config into campaign and testbed files."""
    from ddsq.api import data

    done = data.convert(config, output, force)
    if as_json:
        print_json(done._asdict())
    else:
        print(*(f"Wrote {path}" for path in (*done.campaigns, *done.testbeds)), sep="\n")
        if done.notes:
            print("Changed or not carried over:", *done.notes, sep="\n  ")
    for problem in done.problems:
        note(f"error: {problem}")
    raise typer.Exit(bool(done.problems))

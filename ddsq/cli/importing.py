"""`import` and `convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from ddsq.cli.options import AsJson
from ddsq.cli.output import note, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from ddsq.importing.importer import Imported
    from ddsq.spec.declarations import Declarations

app = typer.Typer()
DETAILS_SHOWN = 15
_COLUMN_OPTIONS = ("--parameter", "--parameters", "--metric", "--metrics")


class ColumnLists(TyperCommand):
    """Takes several names after one `--parameter` or `--metric`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        option, has_path = "", False
        for position, word in enumerate(args):
            follows_option = (
                position > 0 and args[position - 1].startswith("--") and "=" not in args[position - 1]
            )
            if word.startswith("--"):
                option = word.partition("=")[0]
            elif not follows_option or args[position - 1] == "--json":
                if option in _COLUMN_OPTIONS and (has_path or not Path(word).exists()):
                    spread.append(option)
                else:
                    has_path = True
            spread.append(word)
        return super().parse_args(ctx, spread)


@app.command("import", cls=ColumnLists)
def import_results(
    context: typer.Context,
    path: Annotated[
        Path,
        typer.Argument(
            help="A table (CSV, Parquet or .xlsx), Perftest's output (a folder, zip or tar), or a pack."
        ),
    ],
    name: Annotated[
        str | None, typer.Option(help="The dataset to add to; a campaign's name counts them as done.")
    ] = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter",
            "--parameters",
            metavar="COLUMN...",
            help="The columns that were varied. One may go on with a unit, a role, a type or a scale: size:B:load.",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "--metrics",
            metavar="COLUMN...",
            help="The columns that were measured. One may go on like this: latency:ms:lower-is-better.",
        ),
    ] = None,
    testbed: Annotated[str | None, typer.Option(help="Where they were measured.")] = None,
    workload: Annotated[str | None, typer.Option(help="What measured them, if not perftest.")] = None,
    shaping: Annotated[str | None, typer.Option(help="none, or such as 'rate=100mbit loss=1%'.")] = None,
    test: Annotated[str | None, typer.Option(help="The test's name, if its files do not say enough.")] = None,
    duration: Annotated[
        str | None, typer.Option(help="For names and tables without one, such as 10min.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add a table or Perftest's output to a dataset. Importing twice adds nothing."""
    from ddsq.api import importing
    from ddsq.store.packs import is_pack

    if name is None and not is_pack(path):
        context.fail("Missing option '--name'.")
    with progress_bar("Importing") as progress:
        imported = importing.import_results(
            path,
            name,
            testbed,
            workload,
            shaping,
            test,
            duration,
            progress,
            parameters=parameter or (),
            metrics=metric or (),
        )
    counts = {status: int(count) for status, count in imported.outcomes["status"].value_counts().items()}
    if as_json:
        described = {
            "name": imported.name,
            "added": imported.added,
            "counts": counts,
            "untrusted": imported.findings,
        }
        print_json(
            {
                **described,
                "notes": imported.notes,
                "declarations": imported.declarations,
                "outcomes": imported.outcomes,
            }
        )
        return
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    print(f"Added {imported.added:,} to {imported.name}: {tally or 'it holds no results'}")
    if imported.declarations and (parameter or metric):
        _print_declarations(imported.declarations)
    _print_details(imported)


def _print_declarations(declarations: "Declarations") -> None:
    from ddsq.tables.configurations import listed

    rows = []
    for parameter in declarations.parameters:
        kind = (
            listed(parameter.choices, 6)
            if parameter.choices
            else f"{parameter.type}, {parameter.scale} scale"
        )
        rows.append((parameter.name, parameter.role.value, parameter.unit, kind))
    for metric in declarations.metrics:
        better = {"higher": "lower is better", "lower": "higher is better", None: ""}[metric.worse]
        rows.append((metric.name, "metric", metric.unit, better))
    print_table(("Column", "Role", "Unit", "Values"), rows)


def _print_details(imported: "Imported") -> None:
    """Tests with the same story take one line."""
    outcomes = imported.outcomes
    stories = (
        outcomes[outcomes["detail"] != ""]
        .groupby(["status", "detail"], sort=False)["place"]
        .agg(["first", "size"])
    )
    stories = stories.reset_index().sort_values("status", kind="stable")
    shown = stories.groupby("status").head(DETAILS_SHOWN)
    rows = [
        (place if count == 1 else f"{place} and {count - 1:,} more", status, detail)
        for status, detail, place, count in shown.to_numpy()
    ]
    if rows:
        print_table(("What", "Outcome", "Why"), rows)
    if hidden := stories["size"].sum() - shown["size"].sum():
        print(f"and {hidden:,} more; --json lists them all")
    if imported.findings:
        print("Not trusted:", *imported.findings, sep="\n  ")
    for text in imported.notes[:DETAILS_SHOWN]:
        print(text)
    if len(imported.notes) > DETAILS_SHOWN:
        print(f"and {len(imported.notes) - DETAILS_SHOWN:,} more notes; --json lists them all")


@app.command()
def convert(
    config: Annotated[Path, typer.Argument(metavar="AUTOPERF_CONFIG", help="A JSON or TOML config.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Gets campaigns/ and testbeds/.")],
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn an AutoPerf config into campaign and testbed files."""
    from ddsq.api import importing

    done = importing.convert(config, output, force)
    if as_json:
        print_json(done._asdict())
    else:
        print(*(f"Wrote {path}" for path in (*done.campaigns, *done.testbeds)), sep="\n")
        if done.notes:
            print("Changed or not carried over:", *done.notes, sep="\n  ")
    for problem in done.problems:
        note(f"error: {problem}")
    if done.problems:
        raise typer.Exit(1)

"""`show`, `exclude`, `rename`, `remove` and `pack`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ddsq.cli.options import AsJson, DatasetName
from ddsq.cli.output import note, print_json, print_table
from ddsq.errors import InputError
from ddsq.spec.units import counted, format_quantity

app = typer.Typer()
_TIME = "such as 2026-03-14, '2026-03-14 22:00' or 3h (ago)"
_IDS_SHOWN = 10


@app.command()
def show(
    name: DatasetName,
    test: Annotated[
        str | None, typer.Argument(help="Its id or name. Without one, the tests are listed.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write the series, as .csv or .parquet."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show one test's settings, results and series over time."""
    from ddsq.api import housekeeping
    from ddsq.cli import housekeeping_output

    if test is None:
        if output:
            raise typer.BadParameter("name the test whose series to write", param_hint="TEST")
        listed = housekeeping.list_tests(name)
        (print_json if as_json else housekeeping_output.print_tests)(listed)
        return
    details = housekeeping.show(name, test)
    if output:
        from ddsq.tables.files import write_table

        if not details.series:
            raise InputError(f"the store has no series of {details.id}, so {output} was not written")
        write_table(details.series_frame(), output)
        note(f"Wrote the series to {output}")
    if as_json:
        print_json(housekeeping_output.as_record(details))
    else:
        housekeeping_output.print_details(name, details)


@app.command()
def exclude(
    name: DatasetName,
    tests: Annotated[
        list[str] | None, typer.Argument(metavar="[TEST]...", help="Ids, or names for all repeats.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why; it is kept with them.")] = None,
    since: Annotated[
        str | None, typer.Option("--since", "--after", metavar="TIME", help=f"A time {_TIME}.")
    ] = None,
    until: Annotated[
        str | None, typer.Option("--until", "--before", metavar="TIME", help="Likewise.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Such as testbed=attic or 'sub_count>=10'. Repeatable."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", "--requeue", help="Queue them to be measured again.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Bring back those that match; alone, all.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take results out of models and answers, or list those that are."""
    from ddsq.api import housekeeping

    if not (tests or reason or since or until or where or again or undo):
        _list_exclusions(name, as_json)
        return
    if not undo and not reason:
        raise typer.BadParameter("say why, as in --reason 'a backup was running'", param_hint="--reason")
    done = housekeeping.exclude(
        name, tests or (), reason, since=since, until=until, where=where, again=again, undo=undo
    )
    if as_json:
        print_json({"name": name, **done._asdict()})
        return
    verb = "Brought back" if undo else "Excluded"
    print(f"{verb} {counted(len(done.ids), 'test')} of {name}; models and answers now use {done.left:,}")
    print(*(f"  {each}" for each in done.ids[:_IDS_SHOWN]), sep="\n")
    if len(done.ids) > _IDS_SHOWN:
        print(f"  and {len(done.ids) - _IDS_SHOWN:,} more")
    if done.queued:
        print(
            f"{counted(done.queued, 'test')} queued; with no deployment, `ddsq submit` the campaign's file to go on"
        )
    elif again:
        print(f"Nothing is queued: {name} has met its goal, or its file does not ask for these tests")


def _list_exclusions(name: str, as_json: bool) -> None:
    from ddsq.api import housekeeping

    excluded = housekeeping.list_tests(name)[["result_id", "excluded"]].dropna()
    if as_json:
        print_json(excluded)
    elif excluded.empty:
        print(f"Nothing is excluded from {name}")
    else:
        print_table(("Test", "Reason"), excluded.to_numpy())


@app.command()
def rename(
    name: DatasetName, new_name: Annotated[str, typer.Argument(metavar="NEW_NAME")], as_json: AsJson = False
) -> None:
    """Give a dataset another name, with its models, records and queue."""
    from ddsq.api import housekeeping
    from ddsq.api.context import open_store
    from ddsq.store.records import campaign_names

    housekeeping.rename(name, new_name)
    if as_json:
        print_json({"name": new_name, "old_name": name})
        return
    print(f"Renamed {name} to {new_name}")
    if new_name in campaign_names(open_store()):
        print(f'To carry on with the campaign, write name = "{new_name}" in its file')


@app.command()
def remove(
    name: DatasetName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a dataset, with its raw output, models, records and queue."""
    from ddsq.api import housekeeping

    if not yes:
        _confirm_removal(name)
    files = housekeeping.remove(name)
    if as_json:
        print_json({"name": name, "files": files})
    else:
        print(f"Removed {name} ({counted(files, 'file')})")


def _confirm_removal(name: str) -> None:
    from ddsq.api.context import open_store
    from ddsq.api.queued import refuse_if_running
    from ddsq.store.moving import describe_contents

    refuse_if_running(name)
    store = open_store()
    question = f"Delete {name} from {store.location} for good, with {describe_contents(store, name)}? [y/N] "
    print(question, end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        note("")
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError(f"{name} was not removed" + ("" if answer else "; with nobody to ask, pass --yes"))


@app.command()
def pack(
    name: DatasetName,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="[default: NAME.ddsq]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write one file with a dataset's rows, raw runs, campaign and models, which `import` restores."""
    from ddsq.api import housekeeping

    path = housekeeping.pack(name, output)
    size = path.stat().st_size
    if as_json:
        print_json({"name": name, "path": path, "bytes": size})
    else:
        print(f"Wrote {path} ({format_quantity(size, 'B')}); `ddsq import {path}` restores {name}")

"""The commands that submit, follow and steer campaigns."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ddsq.cli.options import AsJson, DatasetName
from ddsq.cli.output import print_json
from ddsq.errors import QueueError
from ddsq.spec.units import counted

if TYPE_CHECKING:
    from ddsq.api.campaigns import Outline
    from ddsq.campaign.file import Campaign
    from ddsq.queue.status import Status

app = typer.Typer()
LOG_LINES = 15


@app.command()
def submit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The campaign file.")],
    wait: Annotated[bool, typer.Option("--wait", help="Stay until the campaign ends.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the file and count its tests.")
    ] = False,
    testbed: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The testbed file, when ddsq starts the workers itself."),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Measure the same file as another campaign.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Queue a campaign. Submitting again resumes it."""
    from ddsq.api import campaigns

    if dry_run:
        outline: Any = campaigns.submit(file, dry_run=True, testbed=testbed, name=name)
        if as_json:
            print_json(outline)
        else:
            print(_describe(outline))
        return
    outline, status = submit_and_show(file, wait, testbed, as_json, name)
    if as_json:
        print_json({**vars(outline), **vars(status)})
    elif status.done or not status.is_over:
        print(_way_to_results(status))
    if error := why_unsuccessful(status):
        raise QueueError(error)


def why_unsuccessful(status: "Status") -> str | None:
    """For a campaign that a command has waited for."""
    if not status.is_over:
        return None
    if status.state == "cancelled":
        return f"{status.name} was cancelled"
    if status.state == "failed" or any(failure.refused for failure in status.recent_failures):
        return f"{status.name} is unfinished: {status.troubles[0]}"
    if status.failed and not status.done:
        return f"{status.name} has only failed tests; `ddsq logs {status.name}` says why"
    return None


def _way_to_results(status: "Status") -> str:
    name = status.name
    if status.is_over:
        return (
            f"Results: `ddsq report {name}` for a page, `ddsq export {name} -o {name}.csv` for a table, "
            "or `ddsq flower`."
        )
    return f"Follow it with `ddsq status {name} --watch`; `ddsq report {name}` shows the results so far."


def submit_and_show(
    campaign: "Path | Campaign",
    wait: bool,
    testbed: Path | None = None,
    quiet: bool = False,
    name: str | None = None,
    file: Path | None = None,
) -> "tuple[Outline, Status]":
    """`api.campaigns.submit`, with its progress on stdout or, if `quiet`, on stderr."""
    from ddsq.api import campaigns
    from ddsq.cli.watching import live_statuses

    outlines: list[Outline] = []
    shows: list[Callable[[list[Status]], None]] = []

    def queued(outline: "Outline", status: "Status", flower: str | None) -> None:
        outlines.append(outline)
        lines = [_describe(outline), *_queued_line(status)]
        lines += [f"Flower: {flower}"] if flower else [*status.notes, *status.troubles]
        print("\n".join(lines), file=sys.stderr if quiet else sys.stdout, flush=True)

    def show(status: "Status") -> None:
        if not shows:
            shows.append(stack.enter_context(live_statuses(stderr=quiet)))
        shows[0]([status])

    with ExitStack() as stack:
        status: Any = campaigns.submit(
            campaign, wait, testbed=testbed, on_queued=queued, on_status=show, name=name, file=file
        )
    return outlines[0], status


def _queued_line(status: "Status") -> list[str]:
    from ddsq.queue.status import span

    if status.method == "tune":
        return (
            [f"Carrying on after {counted(status.total - status.remaining, 'test')}."] if status.done else []
        )
    queued = f"Queued {counted(status.remaining, 'test')}"
    if status.done or status.failed:
        ended = f"{status.done:,} done and {status.failed:,} failed before"
        if not status.remaining:
            return [f"{queued}; {ended}. To measure them anew, pass --name with another name."]
        return [f"{queued}, about {span(status.seconds_left)}; {ended}."]
    return [f"{queued}."]


def _describe(outline: "Outline") -> str:
    from ddsq.queue.status import span

    where = f"{outline.workload} on testbed {outline.testbed}"
    if outline.method == "tune":
        return f"{outline.name}: tuning {where}."
    most = "at most " if outline.method == "adaptive" else ""
    return (
        f"{outline.name}: {most}{counted(outline.tests, 'test')} of "
        f"{counted(outline.configurations, 'configuration')} with {where}, about {span(outline.expected_sec)} in all."
    )


@app.command()
def status(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="One campaign; by default all.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date until the end.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show progress, the current test and the time left."""
    from ddsq.api import campaigns
    from ddsq.cli.watching import live_statuses, print_statuses

    found = campaigns.status(name)
    if watch and found:
        with live_statuses(stderr=as_json) as show:
            for statuses in campaigns.watch(name):
                show(statuses)
                found = statuses[0] if name else statuses
    if as_json:
        print_json(found)
    elif not found:
        print("No campaign has been submitted.")
    elif not watch:
        print_statuses(found if isinstance(found, list) else [found])


def _print(status: "Status", as_json: bool) -> None:
    from ddsq.cli.watching import print_statuses

    if as_json:
        print_json(status)
    else:
        print_statuses([status])


@app.command()
def pause(name: DatasetName, as_json: AsJson = False) -> None:
    """Start no more tests of a campaign until it is resumed."""
    from ddsq.api import campaigns

    _print(campaigns.pause(name), as_json)


@app.command()
def resume(name: DatasetName, as_json: AsJson = False) -> None:
    """Carry on with a paused or cancelled campaign."""
    from ddsq.api import campaigns

    _print(campaigns.resume(name), as_json)


@app.command()
def cancel(name: DatasetName, as_json: AsJson = False) -> None:
    """Stop a campaign and its running test. Its results are kept."""
    from ddsq.api import campaigns

    _print(campaigns.cancel(name), as_json)


@app.command()
def retry(
    name: DatasetName,
    tests: Annotated[list[str] | None, typer.Argument(metavar="[TEST]...", help="By default all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Queue failed tests again."""
    from ddsq.api import campaigns

    retried = campaigns.retry(name, tests or ())
    if as_json:
        print_json({"retried": retried})
        return
    print(f"Queued {counted(len(retried), 'failed test')} again.")
    status(name)


@app.command()
def logs(
    name: DatasetName,
    test: Annotated[
        str | None, typer.Argument(metavar="[TEST]", help="Show all the output of this test.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show why tests failed, and what they printed."""
    from ddsq.api import campaigns

    found = campaigns.logs(name, test)
    if as_json:
        print_json(found)
        return
    if not found:
        print(f"No run of {name} has failed.")
    for each in found:
        run = each.run
        outcome = f"{run.failure} (tried again)" if each.retried else run.failure or "accepted"
        print(f"{run.test}, attempt {run.attempt} at {run.started_at}: {outcome}")
        print(f"  {run.declarations.describe(run.declarations.changes(run.configuration)) or 'the defaults'}")
        blamed = f"{(run.failure or '').partition(' ')[0]}.log"
        telling = (
            [blamed] if blamed in each.files else [file for file in each.files if file.endswith(".log")][:2]
        )
        for file in each.files if test else telling:
            lines = each.files[file].splitlines()
            print(f"  {file}:", *(lines if test else lines[-LOG_LINES:]), sep="\n    ")

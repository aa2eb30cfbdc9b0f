"""The commands that submit, follow and steer campaigns."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ddsq.cli.options import AsJson, DatasetName
from ddsq.cli.output import note, print_json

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
    as_json: AsJson = False,
) -> None:
    """Queue a campaign. Submitting again resumes it."""
    from ddsq.api import campaigns

    if dry_run:
        outline: Any = campaigns.submit(file, dry_run=True)
        print_json(outline) if as_json else print(_describe(outline))
        return
    outline, status = submit_and_show(file, wait, testbed, as_json)
    if as_json:
        print_json({**vars(outline), **vars(status)})
    if status.state == "cancelled" or (status.is_over and status.failed and not status.done):
        note(
            f"error: {status.name} "
            + ("was cancelled" if status.state == "cancelled" else "has only failed tests")
        )
        raise typer.Exit(1)


def submit_and_show(
    campaign: "Path | Campaign", wait: bool, testbed: Path | None = None, quiet: bool = False
) -> "tuple[Outline, Status]":
    from ddsq.api import campaigns
    from ddsq.cli.watching import live_statuses
    from ddsq.queue.status import span

    outlines: list[Outline] = []
    shows: list[Callable[[list[Status]], None]] = []

    def queued(outline: "Outline", status: "Status", flower: str | None) -> None:
        outlines.append(outline)
        lines = [_describe(outline), f"Queued {_some(status.remaining, 'test')}."]
        if status.done or status.failed:
            ended = f"{status.done:,} are done and {status.failed:,} have failed"
            lines[1] = (
                f"Queued {_some(status.remaining, 'test')}, about {span(status.seconds_left)}; {ended}."
            )
        lines += [f"Flower: {flower}"] if flower else [*status.notes, *status.troubles]
        note("\n".join(lines)) if quiet else print("\n".join(lines), flush=True)

    def show(status: "Status") -> None:
        if not shows:
            shows.append(stack.enter_context(live_statuses(stderr=quiet)))
        shows[0]([status])

    with ExitStack() as stack:
        status: Any = campaigns.submit(campaign, wait, testbed=testbed, on_queued=queued, on_status=show)
    return outlines[0], status


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe(outline: "Outline") -> str:
    from ddsq.queue.status import span

    tests = _some(outline.tests, "test")
    most = "at most " if outline.method == "adaptive" else ""
    return (
        f"{outline.name}: {most}{tests} of {_some(outline.configurations, 'configuration')} with "
        f"{outline.workload} on testbed {outline.testbed}, about {span(outline.expected_sec)} in all."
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

    print_json(status) if as_json else print_statuses([status])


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
    print(f"Queued {_some(len(retried), 'failed test')} again.")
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

    outputs = campaigns.logs(name, test)
    if as_json:
        print_json(outputs)
        return
    if not outputs:
        print(f"No test of {name} has failed.")
    for output in outputs:
        run = output.run
        print(f"{run.test}, attempt {run.attempt} at {run.started_at}: {run.failure or 'accepted'}")
        named = f"{(run.failure or '').partition(' ')[0]}.log"
        telling = [named] if named in output.files else [f for f in output.files if f.endswith(".log")][:2]
        for file in output.files if test else telling:
            lines = output.files[file].splitlines()
            print(f"  {file}:", *(lines if test else lines[-LOG_LINES:]), sep="\n    ")

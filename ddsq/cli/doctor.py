"""The check that comes before weeks of measuring."""

from typing import Annotated

import typer

from ddsq.cli.options import AsJson
from ddsq.cli.output import print_json
from ddsq.errors import TestbedError

app = typer.Typer()


@app.command()
def doctor(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The testbed file, or `local`.")],
    workload: Annotated[str | None, typer.Option(help="Only this one; by default each one found.")] = None,
    reboot: Annotated[bool, typer.Option("--reboot", help="Also reboot the endpoints once.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a testbed before weeks are spent on it."""
    from ddsq.api import testbeds

    checks = []
    for check in testbeds.doctor(file, workload, reboot):
        checks.append(check)
        if not as_json:
            print(f"{check.verdict:<7} {check.subject}: {check.name}: {check.detail}", flush=True)
    if as_json:
        print_json(checks)
    if failed := sum(check.verdict == "FAILED" for check in checks):
        raise TestbedError(f"{failed} of {len(checks)} checks failed")

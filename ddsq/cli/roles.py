"""The commands that run for weeks, and the check that comes before them."""

from typing import TYPE_CHECKING, Annotated

import typer

from ddsq.cli.options import AsJson
from ddsq.cli.output import print_json
from ddsq.errors import QueueError, TestbedError

if TYPE_CHECKING:
    from ddsq.queue.ledger import Ledger

app = typer.Typer()
worker = typer.Typer(help="Run a worker of the deployment that DDSQ_REDIS_URL names.", no_args_is_help=True)
app.add_typer(worker, name="worker")
TestbedFile = Annotated[str, typer.Argument(metavar="FILE", help="The testbed file, or `local`.")]


def _ledger() -> "Ledger":
    from ddsq.queue.ledger import Ledger, deployment_url

    url = deployment_url()
    if not url:
        raise QueueError(
            "set DDSQ_REDIS_URL to the deployment to join; without one, `ddsq submit` starts its own"
        )
    return Ledger(url)


@worker.command()
def testbed(file: TestbedFile) -> None:
    """Run a testbed's tests, one at a time."""
    from ddsq.queue.testbed_worker import TestbedWorker
    from ddsq.store.store import configured_store, local_folder
    from ddsq.testbed.file import read_testbed

    settings = read_testbed(file)
    TestbedWorker(_ledger(), settings, local_folder(configured_store())).serve()


@worker.command()
def cpu(
    processes: Annotated[int, typer.Option(min=1, help="How many jobs to run at once.")] = 1,
    adopt: Annotated[bool, typer.Option("--adopt", help="Make DDSQ_DATA the deployment's store.")] = False,
) -> None:
    """Summarise runs, plan tests and train models."""
    from ddsq.queue.cpu_worker import CpuWorker
    from ddsq.store.store import configured_store

    CpuWorker(_ledger(), configured_store(), processes, adopt).serve()


@app.command()
def flower(
    address: Annotated[
        str, typer.Option(help="Beyond loopback, DDSQ_FLOWER_LOGIN must be set.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5555,
) -> None:
    """Serve Flower with its Campaigns page."""
    from ddsq.queue.flower import serve_flower

    serve_flower(_ledger(), address, port)


@app.command()
def doctor(
    file: TestbedFile,
    workload: Annotated[
        str | None, typer.Option(help="cyclone or perftest; by default each one found.")
    ] = None,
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

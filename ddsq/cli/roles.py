"""The commands that run for weeks."""

from typing import TYPE_CHECKING, Annotated

import typer

from ddsq.errors import QueueError

if TYPE_CHECKING:
    from ddsq.campaign.campaign import Campaign
    from ddsq.queue.ledger import Ledger
    from ddsq.spec.declarations import Configuration

app = typer.Typer()
worker = typer.Typer(help="Run a worker of the deployment that DDSQ_REDIS_URL names.", no_args_is_help=True)
app.add_typer(worker, name="worker")
TestbedFile = Annotated[str, typer.Argument(metavar="FILE", help="The testbed file, or `local`.")]


def _ledger() -> "Ledger":
    from ddsq.queue.ledger import Ledger
    from ddsq.queue.ledger.connection import deployment_url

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


def _profile_files(configuration: "Configuration", campaign: "Campaign") -> dict[str, str]:
    from ddsq.api.profiles import profile_of

    return profile_of(configuration, campaign).files


@app.command()
def flower(
    address: Annotated[
        str, typer.Option(help="Beyond loopback, it needs DDSQ_FLOWER_LOGIN and a certificate.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 5555, or any other if that is taken.")
    ] = None,
    socket: Annotated[
        int | None, typer.Option(hidden=True, help="The descriptor of one to listen on.")
    ] = None,
) -> None:
    """Show campaigns and their results in a browser."""
    from ddsq.queue.deployment import Deployment
    from ddsq.queue.flower import serve_flower
    from ddsq.queue.flower_socket import open_listener
    from ddsq.queue.heartbeat import heartbeat

    deployment = Deployment()
    listener = open_listener(address, port, socket, any_port=bool(deployment.stack))
    if not deployment.stack:
        serve_flower(deployment.ledger, listener, _profile_files)
        return
    with deployment, heartbeat(deployment.stack.tend, 1):
        deployment.reopen_campaigns()
        serve_flower(deployment.ledger, listener, _profile_files)

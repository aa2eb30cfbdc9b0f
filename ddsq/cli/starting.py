"""`ddsq init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def init(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default campaign.toml, or testbed.toml.")
    ] = None,
    testbed: Annotated[bool, typer.Option("--testbed", help="Write a testbed file instead.")] = False,
) -> None:
    """Write a commented campaign or testbed file that runs as it is."""
    from ddsq.api import starting

    path = starting.init(file, testbed)
    typed = shlex.quote(str(path))
    if testbed or path.stem == "testbed":
        print(f"Wrote {path}. Put in your hosts, and check it with: ddsq doctor {typed}")
    else:
        print(f"Wrote {path}. Put in your load and deadline, then: ddsq tune {typed}, or ddsq submit {typed}")

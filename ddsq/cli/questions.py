"""`ddsq capacity` and `ddsq tradeoff`."""

from typing import Annotated

import typer

from ddsq.cli.options import (
    AsJson,
    Candidates,
    Chance,
    DatasetName,
    Extrapolate,
    ModelKind,
    Output,
    ParameterFlags,
    Pool,
    Require,
    Where,
    flags_as_requirements,
    parse_where,
)
from ddsq.cli.output import print_json
from ddsq.cli.recommending_output import print_capacities, print_front, write_configurations

app = typer.Typer()
Top = Annotated[int, typer.Option(min=1, help="How many to show.")]


@app.command(cls=ParameterFlags)
def capacity(
    context: typer.Context,
    name: DatasetName,
    load: Annotated[str, typer.Argument(metavar="LOAD", help="The parameter to push, such as rate_hz.")],
    require: Require = None,
    candidates: Candidates = None,
    chance: Chance = None,
    extrapolate: Extrapolate = False,
    top: Top = 20,
    output: Output = None,
    model: ModelKind = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """Show how far a load can go with each choice of settings."""
    from ddsq.api.recommending import Adviser

    wanted = [*(require or ()), *flags_as_requirements(context)]
    adviser = Adviser(name, candidates, chance, extrapolate, model, parse_where(where), pool)
    found = adviser.capacity(load, wanted)
    write_configurations(found, output)
    if as_json:
        print_json({**found.attrs, "configurations": found.head(top)})
    else:
        print_capacities(adviser.declarations, found, top)


@app.command(cls=ParameterFlags)
def tradeoff(
    context: typer.Context,
    name: DatasetName,
    minimise: Annotated[
        list[str] | None, typer.Option("--minimise", "--minimize", metavar="COLUMN", help="Less is better.")
    ] = None,
    maximise: Annotated[
        list[str] | None, typer.Option("--maximise", "--maximize", metavar="COLUMN", help="More is better.")
    ] = None,
    require: Require = None,
    candidates: Candidates = None,
    chance: Chance = None,
    extrapolate: Extrapolate = False,
    top: Top = 15,
    output: Output = None,
    model: ModelKind = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """Show the trade-off between two results, as a Pareto front."""
    from ddsq.api.recommending import Adviser

    wanted = [*(require or ()), *flags_as_requirements(context)]
    adviser = Adviser(name, candidates, chance, extrapolate, model, parse_where(where), pool)
    found = adviser.tradeoff(minimise or (), maximise or (), wanted)
    write_configurations(found, output)
    if as_json:
        print_json({**found.attrs, "configurations": found})
    else:
        print_front(adviser.declarations, found, top)

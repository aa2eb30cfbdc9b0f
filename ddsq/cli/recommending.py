"""`ddsq recommend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ddsq.cli.options import (
    ANSWER_IS_NO,
    AsJson,
    Candidates,
    Chance,
    DatasetName,
    Extrapolate,
    Maximise,
    Minimise,
    ModelKind,
    Output,
    ParameterFlags,
    Pool,
    Require,
    Where,
    flags_as_requirements,
    parse_where,
)
from ddsq.cli.output import note, print_json, progress_bar
from ddsq.cli.recommending_output import print_confirmation, print_recommendations, write_configurations

if TYPE_CHECKING:
    import pandas as pd

    from ddsq.api.recommending import Adviser
    from ddsq.spec.declarations import Declarations

app = typer.Typer()


@app.command(cls=ParameterFlags)
def recommend(
    context: typer.Context,
    name: DatasetName,
    require: Require = None,
    maximise: Maximise = None,
    minimise: Minimise = None,
    candidates: Candidates = None,
    chance: Chance = None,
    extrapolate: Extrapolate = False,
    top: Annotated[
        int | None, typer.Option(min=1, help="How many to show or confirm.  [default: 10, and 3 to confirm]")
    ] = None,
    output: Output = None,
    profiles: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the best one's settings for its vendor.")
    ] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Measure the top picks on the testbed, and keep the results.")
    ] = False,
    model: ModelKind = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """List the configurations that meet your requirements, best first."""
    from ddsq.api.recommending import Adviser

    wanted = [*(require or ()), *flags_as_requirements(context)]
    adviser = Adviser(name, candidates, chance, extrapolate, model, parse_where(where), pool)
    found = adviser.recommend(wanted, maximise, minimise)
    declarations = adviser.declarations
    if not as_json:
        print_recommendations(declarations, found, top or 10)
    write_configurations(found, output)  # before a confirming run, which may take hours or be interrupted
    extras: dict[str, Any] = {}
    none_held = confirm and found.empty
    if confirm and len(found):
        extras["confirmation"] = compared = _confirmed(name, declarations, found.head(top or 3), as_json)
        held = compared.groupby("pick")["held"].all()
        none_held = not held.any()
        if not held.all():
            found = found.drop(index=held.index[~held] - 1)
            write_configurations(found, output)
    if profiles and len(found) and not none_held:
        extras["profiles"] = _write_profile(adviser, found, profiles)
    if as_json:
        print_json(
            {**found.attrs, "qualifying": len(found), "configurations": found.head(top or 10), **extras}
        )
    if none_held:
        raise typer.Exit(ANSWER_IS_NO)


def _confirmed(name: str, declarations: "Declarations", picks: "pd.DataFrame", quiet: bool) -> "pd.DataFrame":
    from ddsq.advice.confirming import beside_runs
    from ddsq.api.confirmation import confirm
    from ddsq.spec.frames import completed

    with progress_bar("confirming") as progress:
        runs = confirm(name, completed(declarations, picks), progress)
    compared = beside_runs(declarations, picks, runs)
    if not quiet:
        print_confirmation(declarations, compared)
    return compared


def _write_profile(adviser: "Adviser", found: "pd.DataFrame", folder: Path) -> list[str]:
    profile = adviser.profile(found)
    paths = profile.write(folder)
    note(f"wrote #{found.index[0] + 1} to {folder}: {', '.join(path.name for path in paths)}")
    note(f"apply it with: {profile.how_to_apply(folder)}")
    return list(map(str, paths))

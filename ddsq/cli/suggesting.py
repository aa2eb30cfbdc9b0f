"""`ddsq suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from ddsq.cli.options import (
    AsJson,
    Candidates,
    DatasetName,
    Maximise,
    Minimise,
    ParameterFlags,
    Pool,
    Require,
    Where,
    flags_as_requirements,
    parse_where,
)
from ddsq.cli.output import note, print_json
from ddsq.cli.recommending_output import print_configurations, write_configurations

app = typer.Typer()


@app.command(cls=ParameterFlags)
def suggest(
    context: typer.Context,
    name: DatasetName,
    count: Annotated[int, typer.Option(help="How many configurations.")] = 10,
    minimise: Minimise = None,
    maximise: Maximise = None,
    require: Require = None,
    candidates: Candidates = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write them as .csv or .parquet, or as a .toml for `submit`.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides between equally good choices.")] = 1,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """List the configurations most worth measuring next. NAME may have no results yet."""
    from ddsq.api.suggesting import Suggester, Wish
    from ddsq.search.mapping import mapped_statistic
    from ddsq.spec.units import counted
    from ddsq.tables.configurations import parse_configurations

    wish = Wish(minimise, maximise, require or [], flags_as_requirements(context))
    suggester = Suggester(name, wish, candidates, parse_where(where), pool)
    chosen = suggester.suggest(count, seed)
    if output and output.suffix.lower() == ".toml":
        suggester.write_campaign(chosen, output)
        note(f"wrote {counted(len(chosen), 'test')} to {output}; run them with `ddsq submit {output}`")
    else:
        write_configurations(chosen, output)
    if as_json:
        print_json({**chosen.attrs, "configurations": chosen})
        return
    declarations = suggester.declarations
    if not output and len(chosen):
        print_configurations(declarations, parse_configurations(chosen, declarations).to_dict("records"))
    for text in chosen.attrs["notes"]:
        note(text)
    if chosen.attrs["error"] is not None and (statistic := mapped_statistic(declarations)):
        print(f"Cross-validated log error of {statistic.title} so far: {chosen.attrs['error']:.2f}")

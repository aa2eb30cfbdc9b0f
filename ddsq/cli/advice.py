"""`ddsq suggest` and `ddsq recommend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ddsq.cli.advice_output import (
    print_configurations,
    print_confirmation,
    print_recommendations,
)
from ddsq.cli.options import AsJson, DatasetName, Output, Pool, Where, parse_where
from ddsq.cli.output import note, print_json, progress_bar

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

Candidates = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Consider only the configurations in this CSV or Parquet.")
]
Values = Annotated[str | None, typer.Option(metavar="VALUES", help="One value, a list A,B or a range A..B.")]


@app.command()
def suggest(
    context: typer.Context,
    name: DatasetName,
    count: Annotated[int, typer.Option(help="How many configurations.")] = 10,
    candidates: Candidates = None,
    output: Output = None,
    datalen_bytes: Values = None,
    pub_count: Values = None,
    sub_count: Values = None,
    reliability: Values = None,
    multicast: Values = None,
    durability: Values = None,
    seed: Annotated[int, typer.Option(help="Decides between equally good choices.")] = 1,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """List the unmeasured configurations most worth measuring next. NAME may have no results yet."""
    from ddsq.api import advice

    chosen = advice.suggest(name, count, candidates, _limits(context), parse_where(where), pool, seed)
    _write(chosen, output)
    if as_json:
        print_json({**chosen.attrs, "configurations": chosen})
        return
    if not output and len(chosen):
        print_configurations(chosen.to_dict("records"))
    for text in chosen.attrs["notes"]:
        note(text)
    if chosen.attrs["error"] is not None:
        print(f"Cross-validated log error of mean latency so far: {chosen.attrs['error']:.2f}")


@app.command()
def recommend(
    context: typer.Context,
    name: DatasetName,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="BOUND", help="Such as 'latency_us_99<=50ms' or 'sub_count>=10'. Repeatable."),
    ] = None,
    maximise: Annotated[
        str | None,
        typer.Option("--maximise", "--maximize", metavar="COLUMN", help="Put the most of this first."),
    ] = None,
    minimise: Annotated[
        str | None,
        typer.Option("--minimise", "--minimize", metavar="COLUMN", help="Put the least of this first."),
    ] = None,
    datalen_bytes: Values = None,
    pub_count: Values = None,
    sub_count: Values = None,
    reliability: Values = None,
    multicast: Values = None,
    durability: Values = None,
    candidates: Candidates = None,
    chance: Annotated[
        float | None, typer.Option(help="The least chance of meeting the requirements.  [default: 0.8]")
    ] = None,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Also consider what lies outside the measured range.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(min=1, help="How many to show or confirm.  [default: 10, and 3 to confirm]")
    ] = None,
    output: Output = None,
    profiles: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the best one for Connext, Fast DDS, Cyclone DDS and ROS 2."),
    ] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Measure the top picks on the testbed, and keep the results.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="auto, forest or linear.  [default: the kind trained last]")
    ] = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """List the configurations that meet your requirements, best first."""
    from ddsq.api import advice

    found = advice.recommend(
        name,
        [*(require or ()), *_limits(context)],
        candidates,
        maximise,
        minimise,
        chance,
        extrapolate,
        model,
        parse_where(where),
        pool,
    )
    if not as_json:
        print_recommendations(found, top or 10)
    _write(found, output)  # before a confirming run, which may take hours or be interrupted
    extras: dict[str, Any] = {}
    if confirm and len(found):
        extras["confirmation"], kept = _confirmed(name, found, top or 3, as_json)
        if not kept.equals(found):
            _write(found := kept, output)
    if profiles and len(found):
        extras["profiles"] = _write_profiles(found, profiles)
    if as_json:
        print_json(
            {**found.attrs, "qualifying": len(found), "configurations": found.head(top or 10), **extras}
        )


def _confirmed(name: str, found: "pd.DataFrame", count: int, quiet: bool) -> tuple["pd.DataFrame", ...]:
    """The comparison, and `found` without the picks that did not hold."""
    from ddsq.advice.comparison import compare
    from ddsq.api.confirmation import confirm

    picks = found.head(count)
    with progress_bar("confirming") as progress:
        runs = confirm(name, picks, progress)
    if not quiet:
        print_confirmation(picks, runs)
    compared = compare(picks, runs)
    return compared, found.drop(index=compared.loc[~compared["held"], "pick"].unique() - 1)


def _write_profiles(found: "pd.DataFrame", folder: Path) -> list[str]:
    from ddsq.profiles import write_profiles
    from ddsq.spec.configuration import PARAMETERS, Configuration

    paths = write_profiles(Configuration(*found[list(PARAMETERS)].iloc[0].tolist()), folder)
    note(f"wrote #{found.index[0] + 1} to {folder}: {', '.join(path.name for path in paths)}")
    return list(map(str, paths))


def _limits(context: typer.Context) -> list[str]:
    """The flags that are named after parameters, as requirements."""
    from ddsq.spec.configuration import PARAMETERS

    return [f"{name}={context.params[name]}" for name in PARAMETERS if context.params[name] is not None]


def _write(configurations: "pd.DataFrame", path: Path | None) -> None:
    from ddsq.tables.files import write_table

    if path:
        write_table(configurations, path)
        note(f"wrote {len(configurations):,} configurations to {path}")

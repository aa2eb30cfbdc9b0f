"""`ddsq tune`."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ddsq.cli.options import ANSWER_IS_NO, AsJson, Maximise, Minimise, ParameterFlags, parameter_flags
from ddsq.cli.output import print_json

if TYPE_CHECKING:
    from ddsq.search.tuning.problem import TuningProblem
    from ddsq.search.tuning.record import TuningRecord

app = typer.Typer()
#: Options that stand for a key above `[space]`.
_TOP_LEVEL = {"duration_sec", "latency_count", "base_profile"}


@app.command(cls=ParameterFlags)
def tune(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Loads, conditions and `require`; or give options."),
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="BOUND", help="Such as 'p99<=100ms'. Repeatable.")
    ] = None,
    minimise: Minimise = None,
    maximise: Maximise = None,
    profiles: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where the vendor's file goes.  [default: profiles/NAME in the store]"
        ),
    ] = None,
    budget: Annotated[int | None, typer.Option(min=1, metavar="TESTS", help="The most tests.")] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Of the dataset. A new name measures afresh.")
    ] = None,
    testbed: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The testbed file, when ddsq starts the workers itself."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find settings that meet your deadline, confirm them, and write the vendor's file."""
    from ddsq.api.tuning import open_tune
    from ddsq.search.tuning.problem import TuningProblem

    flags = parameter_flags(context)
    asked = {"require": require, "minimise": minimise, "maximise": maximise}
    asked = {key: value for key, value in asked.items() if value}
    if file and (flags or asked):
        context.fail(f"{file} says what to tune; give either a file or options such as --require, not both")
    if not file and not asked:
        context.fail(
            "give a file, or options as in --datalen-bytes 300KB --rate-hz 10 --require 'p99<=100ms'"
        )
    if not testbed and not flags.get("workload"):
        _check_names(flags)
    problem = open_tune(file or _campaign_of(flags, asked, testbed), name, testbed)
    if budget:
        sampling = problem.campaign.sampling.model_copy(update={"count": budget})
        problem = TuningProblem(problem.campaign.model_copy(update={"sampling": sampling}))
    if not tune_and_show(problem, profiles, testbed, file, as_json).confirmed:
        raise typer.Exit(ANSWER_IS_NO)


def _check_names(flags: dict[str, str]) -> None:
    """Of the default workload, so that a misspelt option is wrong usage."""
    from ddsq.campaign.campaign import Campaign

    declarations = Campaign.model_validate({"name": "tune"}).declarations
    for key in flags.keys() - _TOP_LEVEL:
        if "." not in key:
            declarations.parameter(key)


def _campaign_of(flags: dict[str, str], asked: dict[str, Any], testbed: Path | None) -> dict[str, Any]:
    """The file that the options stand for. The same options give the same name, and so carry on."""
    table: dict[str, Any] = {**asked, "space": {}}
    for key, text in flags.items():
        if key in _TOP_LEVEL:
            table[key] = text
        elif "." in key:
            topic, _, own = key.partition(".")
            table.setdefault("topics", {}).setdefault(topic, {})[own] = _values(text)
        else:
            table["space"][key] = _values(text)
    if testbed:
        from ddsq.testbed.file import read_testbed

        table["testbed"] = read_testbed(testbed).name
    digest = hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()
    return {"name": f"tune-{digest[:6]}", **table}


def _values(text: str) -> Any:
    low, dots, high = text.partition("..")
    return {"min": low, "max": high} if dots else text.split(",")


def tune_and_show(
    problem: "TuningProblem",
    profiles: Path | None = None,
    testbed: Path | None = None,
    file: Path | None = None,
    as_json: bool = False,
) -> "TuningRecord":
    """Progress goes to stderr if `as_json`."""
    from ddsq.api.context import open_store
    from ddsq.api.tuning import confirmed_profile, outcome_of
    from ddsq.cli.campaigns import submit_and_show
    from ddsq.cli.tuning_output import print_tuning
    from ddsq.store.store import local_folder

    campaign = problem.campaign
    _, status = submit_and_show(campaign, wait=True, testbed=testbed, quiet=as_json, file=file)
    record = outcome_of(problem, status)
    if not as_json:
        print_tuning(campaign, record)
    paths, how_to_apply = [], None
    if profile := confirmed_profile(campaign, record):
        folder = profiles or local_folder(open_store()) / "profiles" / campaign.name
        paths, how_to_apply = list(map(str, profile.write(folder))), profile.how_to_apply(folder)
    if as_json:
        answer = record.model_dump(exclude={"version", "question", "earlier", "finished"})
        print_json({**answer, "name": campaign.name, "profiles": paths, "how_to_apply": how_to_apply})
    elif paths:
        print(f"\nWrote {', '.join(paths)}\nApply it with:\n  {how_to_apply}")
    return record

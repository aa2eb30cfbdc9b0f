"""`ddsq train`, `predict`, `evaluate` and `reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ddsq.cli import models_output
from ddsq.cli.options import (
    AsJson,
    DatasetName,
    Output,
    ParameterFlags,
    Pool,
    Where,
    parameter_flags,
    parse_where,
)
from ddsq.cli.output import note, print_json, progress_bar
from ddsq.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

Metrics = Annotated[
    list[str] | None, typer.Option("--metric", metavar="METRIC", help="Such as latency_us. Repeatable.")
]


@app.command()
def train(
    name: DatasetName,
    model: Annotated[str, typer.Option(help="auto, forest or linear.")] = "auto",
    metrics: Metrics = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """Fit a model of each metric that has enough results."""
    from ddsq.api import models

    with progress_bar("training") as progress:
        trained = models.train(name, model, metrics, parse_where(where), pool, progress)
    if as_json:
        print_json({"models": trained})
    else:
        models_output.print_trained(trained)
    for text in trained.attrs["notes"]:
        note(text)


@app.command(cls=ParameterFlags)
def predict(
    context: typer.Context,
    name: DatasetName,
    configs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with one configuration in each row.")
    ] = None,
    output: Output = None,
    model: Annotated[
        str | None, typer.Option(help="auto, forest or linear.  [default: the kind trained last]")
    ] = None,
    metrics: Metrics = None,
    as_json: AsJson = False,
) -> None:
    """Predict every statistic, with 90% intervals, for a table of configurations or for those given by flags."""
    from ddsq.api import models
    from ddsq.cli.models_predictions import print_predictions

    flags = parameter_flags(context)
    if configs and flags:
        raise InputError("give --configs or the parameters' flags, not both")
    answers = models.answers(name, configs or flags, model, metrics)
    predicted = answers.predictions
    _write(predicted, output, "predictions")
    if as_json:
        print_json({**predicted.attrs, "predictions": predicted})
    elif not output:
        print_predictions(answers)
    for text in predicted.attrs["notes"]:
        note(text)


@app.command()
def evaluate(
    name: DatasetName,
    inside: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIMIT",
            help="Train within this, such as 'pub_count<=10'. Repeatable.  [default: all but the largest]",
        ),
    ] = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="auto, forest or linear. Repeatable.  [default: all]"),
    ] = None,
    metrics: Metrics = None,
    output: Output = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """Score the models on configurations that they did not see: by default on latency and throughput."""
    from ddsq.api import models

    with progress_bar("evaluating") as progress:
        scores = models.evaluate(name, inside, kinds, metrics, parse_where(where), pool, progress)
    if as_json:
        print_json({**scores.attrs, "scores": scores})
    else:
        models_output.print_evaluation(scores)
    _write(scores, output, "scores")


@app.command()
def reproduce(
    name: DatasetName,
    output: Output = None,
    figures: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The page of figures.  [default: NAME-figures.html, beside -o]"),
    ] = None,
    metrics: Metrics = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """Run the paper's grid under the paper's protocol, and print its Table I beside ours."""
    from ddsq.api import models

    figures = figures or (output.parent if output else Path()) / f"{name}-figures.html"
    with progress_bar("reproducing") as progress:
        scores = models.reproduce(name, figures, metrics, parse_where(where), pool, progress)
    if as_json:
        failed = int((scores["failed"] != "").sum())
        print_json({**scores.attrs, "scores": len(scores), "failed": failed, "figures": str(figures)})
    else:
        models_output.print_reproduction(scores)
    _write(scores, output, "scores")
    note(f"drew the figures in {figures}")


def _write(frame: "pd.DataFrame", path: Path | None, noun: str) -> None:
    from ddsq.spec.units import counted
    from ddsq.tables.files import write_table

    if path:
        write_table(frame, path)
        note(f"wrote {counted(len(frame), 'row')} of {noun} to {path}")

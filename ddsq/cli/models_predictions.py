"""How `predict` prints."""

from typing import Any

from ddsq.cli.output import print_table
from ddsq.models.answers import MISSING, NEVER, WORKING, Answers
from ddsq.models.targets import main_metrics
from ddsq.spec.frames import varying
from ddsq.spec.metrics import Metric, Statistic

MOST_ROWS = 25
MOST_RESULTS = 4
QUANTILES = {"mean": "mean", "1": "p1", "50": "median", "99": "p99"}
#: Below this, the chance that a value is infinite or missing is not worth a line.
NOTABLE_CHANCE = 0.02


def print_predictions(answers: Answers) -> None:
    predicted = answers.predictions
    if len(predicted) == 1:
        _print_one(answers)
    else:
        _print_several(answers)
    kinds = " and ".join(sorted(set(predicted.attrs["models"].values())))
    rest = f"all {len(predicted):,} rows" if len(predicted) > MOST_ROWS else "everything"
    print(f"By the {kinds} model, with 90% intervals in brackets. -o FILE writes {rest}.")


def _print_one(answers: Answers) -> None:
    predicted, declarations = answers.predictions, answers.declarations
    [row] = predicted.to_dict("records")
    metrics = [declarations.metric(name) for name in predicted.attrs["models"]]
    print(declarations.describe({name: row[name] for name in declarations.names if name in row}))
    if distributions := [metric for metric in metrics if metric.distribution]:
        cells = (
            (metric.name, *(_ranged(row, metric, name) for name in QUANTILES)) for metric in distributions
        )
        print_table(("metric", *QUANTILES.values()), cells)
    if singles := [metric for metric in metrics if not metric.distribution]:
        print_table(("metric", "predicted"), ((metric.name, _ranged(row, metric, "")) for metric in singles))
    print(f"Chance that the test works: {row[WORKING]:.0%}.")
    for metric in metrics:
        if (chance := row.get(f"{metric.name}{MISSING}", 0)) >= NOTABLE_CHANCE:
            print(f"Chance that it gives no {metric.title}: {chance:.0%}.")
        tail = Statistic(metric, "99" if metric.distribution else "")
        if (chance := row.get(f"{tail.column}{NEVER}", 0)) >= NOTABLE_CHANCE:
            print(f"Chance that its {tail.title} is {metric.format(float('inf'))!r}: {chance:.0%}.")


def _print_several(answers: Answers) -> None:
    predicted, declarations = answers.predictions, answers.declarations
    given = [name for name in declarations.names if name in predicted]
    differing, shown = varying(predicted, given), _shown_statistics(answers)
    rows = predicted.head(MOST_ROWS).to_dict("records")
    if rows and (shared := {name: rows[0][name] for name in given if name not in differing}):
        print(declarations.describe(shared))
    missing = {f"no {each.metric.title}": f"{each.metric.name}{MISSING}" for each in shown}
    chances = {"works": WORKING} | {title: column for title, column in missing.items() if column in predicted}
    print_table(
        (*differing, *(each.title for each in shown), *chances, "extrapolated"),
        (
            (
                *(declarations.parameter(name).format(row[name]) for name in differing),
                *(_ranged(row, *each) for each in shown),
                *(f"{row[column]:.0%}" for column in chances.values()),
                row["extrapolated_in"],
            )
            for row in rows
        ),
    )


def _shown_statistics(answers: Answers) -> list[Statistic]:
    """The main results, and last the loss that goes with them."""
    predicted, declarations = answers.predictions, answers.declarations
    shown = []
    for metric in map(declarations.metric, main_metrics(declarations, list(predicted.attrs["models"]))):
        names = ("mean", "99") if metric.kind == "latency" and metric.distribution else metric.statistics[:1]
        shown += [Statistic(metric, name) for name in names]
    shown = [each for each in shown if each.column in predicted][:MOST_RESULTS]
    return [*shown, *(each for each in answers.losses if each.column in predicted and each not in shown)]


def _ranged(row: dict[Any, Any], metric: Metric, statistic: str) -> str:
    column = metric.column(statistic)
    if column not in row:
        return "-"
    ends = [row[column + end] for end in ("", "_low", "_high")]
    if metric.unit == "%" or metric.cumulative:
        ends = [round(each, 3) for each in ends]  # a millionth of a lost message is none
    return metric.format_interval(*ends)

"""`ddsq compare`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ddsq.cli.options import ANSWER_IS_NO, AsJson, Pool, Where, parse_where
from ddsq.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from ddsq.advice.changes.comparison import Change, Comparison

app = typer.Typer()
BROKEN_SHOWN = 10


@app.command()
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The dataset to compare against.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same tests, measured again.")],
    fail_if: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHANGE", help="Such as 'p99>+10%', 'p99>+2ms' or 'delivered<-1pt'. Repeatable."
        ),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    chart: Annotated[
        Path | None, typer.Option("--chart", "-o", metavar="FILE", help="Write a chart, as HTML.")
    ] = None,
    where: Where = None,
    pool: Pool = False,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two datasets, beyond the noise.

    It exits with 3 for a regression, and with 1 if it cannot tell.
    """
    from ddsq.advice.changes.comparison import GateResult
    from ddsq.api import comparing

    comparison = comparing.compare(old, new, fail_if or (), junit, chart, parse_where(where), pool)
    if as_json:
        print_json(_as_record(comparison))
    else:
        _print(comparison)
    for path in filter(None, (junit, chart)):
        note(f"wrote {path}")
    if comparison.finding is not GateResult.PASS:
        raise typer.Exit(ANSWER_IS_NO if comparison.finding is GateResult.REGRESSION else 1)


def _print(comparison: "Comparison") -> None:
    print(
        f"Configurations: {len(comparison.configurations):,} in both; {comparison.old} has "
        f"{comparison.old_count:,} and {comparison.new} has {comparison.new_count:,}."
    )
    rows = [(*_cells(change), f"{change.finding} ({change.gate.text})") for change in comparison.gates]
    rows += [(*_cells(change), "") for change in comparison.others]
    if rows:
        print_table(["result", "where", "configurations", "change (90% interval)", "gate"], rows)
    for gate, movers in groupby(comparison.movers, lambda mover: mover.gate):
        moved = "rose" if gate.direction > 0 else "fell"
        title = f"Where {gate.statistic.column} {moved} most (each alone may be noise):"
        print(title, *(mover.text for mover in movers), sep="\n  ")
    if comparison.broken:
        print("Worked before, and now fails:", *comparison.broken[:BROKEN_SHOWN], sep="\n  ")
        if len(comparison.broken) > BROKEN_SHOWN:
            print(f"  and {len(comparison.broken) - BROKEN_SHOWN:,} more")
    if comparison.environment:
        print_table(["environment", comparison.old, comparison.new], comparison.environment)
    else:
        print("Nothing that was recorded of the environment differs.")
    print(comparison.summary)


def _cells(change: "Change") -> tuple[str, str, int, str]:
    return change.gate.statistic.column, change.region or "overall", len(change.members), change.amount


def _as_record(comparison: "Comparison") -> dict[str, Any]:
    """A relative change is in percent, and any other in the metric's unit."""
    import math

    def record(change: "Change") -> dict[str, Any]:
        gate = change.gate
        ends = [
            100 * math.expm1(end) if gate.relative and math.isfinite(end) else end for end in change.change
        ]
        return {
            "column": gate.statistic.column,
            "region": change.region or None,
            "configurations": len(change.members),
            **dict(zip(("change", "low", "high"), ends, strict=True)),
            "unit": "%" if gate.relative else gate.statistic.metric.unit.replace("%", "pt"),
        }

    return {
        "finding": comparison.finding,
        "summary": comparison.summary,
        "paired": len(comparison.configurations),
        "gates": [
            {"gate": each.gate.text, "finding": each.finding, **record(each)} for each in comparison.gates
        ],
        "others": list(map(record, comparison.others)),
        "movers": [
            {
                "column": each.gate.statistic.column,
                "configuration": each.configuration,
                "old": each.old,
                "new": each.new,
            }
            for each in comparison.movers
        ],
        "broken": comparison.broken,
        "environment": [each._asdict() for each in comparison.environment],
    }

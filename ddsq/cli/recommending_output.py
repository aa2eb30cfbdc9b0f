"""How recommendations, and the runs that confirm them, are printed."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ddsq.cli.output import note, print_table

if TYPE_CHECKING:
    import pandas as pd

    from ddsq.spec.declarations import Declarations
    from ddsq.spec.metrics import Metric

Row = Mapping[Any, Any]


def write_configurations(configurations: "pd.DataFrame", path: Path | None) -> None:
    from ddsq.spec.units import counted
    from ddsq.tables.files import write_table

    if path:
        write_table(configurations, path)
        note(f"wrote {counted(len(configurations), 'configuration')} to {path}")


def print_configurations(
    declarations: "Declarations",
    rows: Sequence[Row],
    more: Mapping[str, Sequence[str]] | None = None,
    title: str = "",
) -> None:
    """A numbered table with `more` columns. What all rows share goes above it, to keep it narrow."""
    more = more or {}
    columns: dict[str, Sequence[Any]] = {"#": [row.get("pick", rank) for rank, row in enumerate(rows, 1)]}
    shared = []
    for parameter in declarations.parameters:
        if parameter.name in rows[0] and parameter.name not in more:
            values = [parameter.format(row[parameter.name]) for row in rows]
            if len(set(values)) > 1:
                columns[parameter.name] = values
            else:
                shared.append(f"{parameter.name}={values[0]}")
    parts = [title] if title else []
    if shared:
        parts.append(f"all with {', '.join(shared)}")
    if heading := ": ".join(parts):
        print(heading[0].upper() + heading[1:])
    columns.update(more)
    print_table(list(columns), zip(*columns.values(), strict=True))


def print_recommendations(declarations: "Declarations", found: "pd.DataFrame", top: int = 10) -> None:
    """The first `top` rows of `ddsq.recommend`; or, if it has none, what blocks and the nearest misses."""
    if not _introduce(declarations, found):
        return
    about = found.attrs
    order = f"{about['objective']} first" if about["objective"] else "safest first"
    print(f"{len(found):,} of the {about['searched']:,} configurations searched {_meet(about)}; {order}.")
    rows, more = found.head(top).to_dict("records"), {}
    direction, _, objective = (about["objective"] or "").partition(" ")
    if objective in declarations.names and objective in rows[0]["edge_of_data"].split():
        beyond = "at least" if direction == "most" else "at most"
        shown = declarations.parameter(objective).format
        print(f"The data ends there: the {direction} {objective} is {beyond} {shown(rows[0][objective])}.")
        more[objective] = [
            f"{beyond} {shown(row[objective])}"
            if row[objective] == rows[0][objective]
            else shown(row[objective])
            for row in rows
        ]
    _print_picks(declarations, rows, more)


def print_capacities(declarations: "Declarations", found: "pd.DataFrame", top: int) -> None:
    if not _introduce(declarations, found):
        return
    about = found.attrs
    load = declarations.parameter(about["objective"].partition(" ")[2])
    print(
        f"The most {load.name} that can {_meet(about)}, for {len(found):,} of {about['choices']:,} choices."
    )
    rows = found.head(top).to_dict("records")
    limits = [("at least " if row["at_least"] else "") + load.format(row[load.name]) for row in rows]
    _print_picks(declarations, rows, {load.name: limits})
    if any(row["at_least"] for row in rows):
        print('"At least" marks where the data ends before the requirements break.')


def print_front(declarations: "Declarations", found: "pd.DataFrame", top: int) -> None:
    """Both ends of the front, and points evenly between."""
    if not _introduce(declarations, found):
        return
    about = found.attrs
    print(
        f"{len(found):,} of the {about['searched']:,} configurations searched are unbeaten in {about['objective']}."
    )
    chosen = sorted({round(step * (len(found) - 1) / max(top - 1, 1)) for step in range(top)})
    _print_picks(
        declarations, found.iloc[chosen].assign(pick=[each + 1 for each in chosen]).to_dict("records")
    )


def print_confirmation(declarations: "Declarations", compared: "pd.DataFrame") -> None:
    """The rows of `advice.confirming.beside_runs`."""
    rows = compared.to_dict("records")
    metrics = [declarations.statistics[row["column"]].metric for row in rows]
    more = {
        "requirement": [row["requirement"] or row["column"] for row in rows],
        "expected": [
            f"{amount(metric, row['predicted'], row['low'], row['high'])}, "
            + ("measured earlier" if row["basis"] == "measured" else row["basis"])
            for metric, row in zip(metrics, rows, strict=True)
        ],
        "measured now": list(map(_outcome, metrics, rows)),
    }
    print_configurations(declarations, rows, more, "confirming runs")
    held = compared.groupby("pick")["held"].all()
    print(f"{held.sum()} of {len(held)} confirmed on the testbed.")


def _meet(about: Row) -> str:
    return f"meet {' and '.join(about['requirements'])}" if about["requirements"] else "qualify"


def _introduce(declarations: "Declarations", found: "pd.DataFrame") -> bool:
    """Print the notes and, if nothing was found, why. Returns whether anything was."""
    about = found.attrs
    for text in about["notes"]:
        note(text)
    if len(found):
        return True
    print(f"None of the {about['searched']:,} configurations searched qualifies.")
    for blocker in about["blocking"]:
        print(f"Blocked by {blocker['requirement']}: {_why(blocker, about)}.")
    if about["nearest"]:
        _print_picks(declarations, about["nearest"], title="nearest misses")
    return False


def _print_picks(
    declarations: "Declarations",
    rows: Sequence[Row],
    first: Mapping[str, list[str]] | None = None,
    title: str = "",
) -> None:
    from ddsq.spec.units import format_quantity

    more = dict(first or {})
    for column, statistic in declarations.statistics.items():
        if f"{column}_low" in rows[0]:
            more[column] = [
                _marked(
                    row, amount(statistic.metric, row[column], row[f"{column}_low"], row[f"{column}_high"])
                )
                for row in rows
            ]
    if any(metric.kind in ("loss", "delivery") for metric in declarations.metrics):
        losses = [round(row["loss_percent"], 4) for row in rows]
        more["loss"] = [
            "not known" if math.isnan(loss) else _marked(row, format_quantity(loss, "%"))
            for row, loss in zip(rows, losses, strict=True)
        ]
    if any(metric.samples for metric in declarations.metrics):
        more["samples"] = list(map(_samples, rows))
    fewest = max(each.fewest_samples for column, each in declarations.statistics.items() if column in more)
    more["chance"] = ["too few samples" if row["samples"] < fewest else _chance(row) for row in rows]
    saturated = [row["under_saturation"] for row in rows]
    remarks = [_remarks(row, not all(saturated), said=first or {}) for row in rows]
    if any(remarks):
        more["remarks"] = remarks
    print_configurations(declarations, rows, more, title)
    if any(row["basis"] != "measured" for row in rows):
        print("A ~ marks a prediction, with its 90% interval.")
    if any(saturated):
        which = "These are" if all(saturated) else "Some are"
        print(
            f"{which} under saturation: publishers send as fast as they can, so latency is mostly queueing."
        )


def _why(blocker: Row, about: Row) -> str:
    alone, without = blocker["meet_it"], blocker["meet_the_others"]
    reason = (
        f"{alone:,} meet it, but not together with the rest"
        if alone
        else f"nothing meets it with a chance of {about['least_chance']:.0%} or more"
    )
    return f"{reason}; without it {without:,} would qualify" if len(about["requirements"]) > 1 else reason


def _samples(row: Row) -> str:
    if not math.isnan(row["samples"]):
        return f"{row['samples']:,.0f}"
    return "not recorded" if row["runs"] else "-"


def _chance(row: Row) -> str:
    from ddsq.spec.units import counted

    if row["basis"] == "measured":
        return f"met in {round(row['chance'] * row['runs'])} of {counted(row['runs'], 'run')}"
    if row["chance"] > 0.99:
        return ">99%"
    return "<1%" if row["chance"] < 0.01 else f"{row['chance']:.0%}"


def _remarks(row: Row, say_saturation: bool, said: Collection[str]) -> str:
    """`said` are the parameters whose own cells tell where the data ends."""
    remarks, edges = [], [name for name in row["edge_of_data"].split() if name not in said]
    if row["basis"] == "partly measured":
        remarks.append(row["basis"])
    if row["extrapolated"]:
        remarks.append("extrapolated")
    elif edges:
        remarks.append(f"edge of the data in {', '.join(edges)}")
    if say_saturation and row["under_saturation"]:
        remarks.append("under saturation")
    return "; ".join(remarks)


def _outcome(metric: "Metric", row: Row) -> str:
    if math.isnan(row["measured"]):
        return "no result"
    value = metric.format(row["measured"])
    if row["too_few"]:
        return f"{value}, UNPROVEN on {row['samples']:,.0f} samples"
    if not row["requirement"]:
        return value
    return f"{value}, held" if row["held"] else f"{value}, MISSED"


def _marked(row: Row, text: str) -> str:
    return text if row["basis"] == "measured" else f"~{text}"


def amount(metric: "Metric", value: float, low: float, high: float) -> str:
    return "no result" if math.isnan(value) else metric.format_interval(value, low, high)

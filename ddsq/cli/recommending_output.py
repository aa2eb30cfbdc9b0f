"""How recommendations, and the runs that confirm them, are printed."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ddsq.cli.output import note, print_table

if TYPE_CHECKING:
    import pandas as pd

_UNITS = {"mbps": " Mbit/s", "per_sec": "/s", "percentage": "%"}
#: The header of each parameter's column, and its wording in a sentence.
_PARAMETERS = {
    "bytes": "{} B",
    "pubs": "{} pub",
    "subs": "{} sub",
    "reliability": "{}",
    "cast": "{}",
    "durability": "{}",
}


def print_configurations(
    rows: Sequence[Mapping[str, Any]], more: Mapping[str, Sequence[str]] | None = None, title: str = ""
) -> None:
    """A numbered table with `more` columns. What all rows share goes above it, to keep it narrow."""
    from ddsq.spec.units import DURABILITIES

    cells = [
        [
            *(f"{row[name]:,}" for name in ("datalen_bytes", "pub_count", "sub_count")),
            "reliable" if row["reliability"] else "best_effort",
            "multicast" if row["multicast"] else "unicast",
            DURABILITIES[row["durability"]],
        ]
        for row in rows
    ]
    columns: dict[str, Sequence[Any]] = {"#": [row.get("pick", rank) for rank, row in enumerate(rows, 1)]}
    shared = []
    for (header, wording), values in zip(_PARAMETERS.items(), zip(*cells, strict=True), strict=True):
        if len(set(values)) > 1:
            columns[header] = values
        else:
            shared.append(wording.format(values[0]))
    if heading := ": ".join(filter(None, (title, f"all with {', '.join(shared)}" * bool(shared)))):
        print(heading[0].upper() + heading[1:])
    columns.update(more or {})
    print_table(list(columns), zip(*columns.values(), strict=True))


def print_recommendations(found: "pd.DataFrame", top: int = 10) -> None:
    """The first `top` rows of `ddsq.recommend`; or, if it has none, what blocks and the nearest misses."""
    from ddsq.store.columns import RESULT_COLUMNS

    about = found.attrs
    for text in about["notes"]:
        note(text)
    searched = f"{about['searched']:,} configurations searched"
    wanted = " and ".join(about["requirements"])
    if len(found):
        rows = found.head(top).to_dict("records")
        order = f"{about['objective']} first" if about["objective"] else "safest first"
        print(f"{len(found):,} of the {searched} {f'meet {wanted}' if wanted else 'qualify'}; {order}.")
    else:
        rows = about["nearest"]
        print(f"None of the {searched} qualifies.")
        for blocker in about["blocking"]:
            print(f"Blocked by {blocker['requirement']}: {_why(blocker, about)}.")
    if not rows:
        return
    more = {column: [_estimate(row, column) for row in rows] for column in found if column in RESULT_COLUMNS}
    print_configurations(rows, {**more, "chance": list(map(_chance, rows))}, "nearest misses" * found.empty)
    if any(row["basis"] != "measured" for row in rows):
        print("A ~ marks a prediction, with its 90% interval.")


def print_confirmation(picks: "pd.DataFrame", runs: "pd.DataFrame") -> None:
    """Rows of `ddsq.recommend` beside the results that `ddsq.confirm` returned for them."""
    from ddsq.advice.comparison import compare

    compared = compare(picks, runs)
    rows = compared.to_dict("records")
    more = {
        "requirement": [row["requirement"] or row["column"] for row in rows],
        "predicted": [
            _marked(row, amount(row["column"], row["predicted"], row["low"], row["high"])) for row in rows
        ],
        "measured": list(map(_outcome, rows)),
    }
    print_configurations(rows, more, "confirming runs")
    held = compared.groupby("pick")["held"].all()
    print(f"{held.sum()} of {len(held)} confirmed on the testbed.")


def _why(blocker: Mapping[str, Any], about: Mapping[str, Any]) -> str:
    alone, without = blocker["meet_it"], blocker["meet_the_others"]
    reason = (
        f"{alone:,} meet it, but not together with the rest"
        if alone
        else f"nothing meets it with a chance of {about['least_chance']:.0%} or more"
    )
    return f"{reason}; without it {without:,} would qualify" if len(about["requirements"]) > 1 else reason


def _chance(row: Mapping[str, Any]) -> str:
    if row["basis"] == "measured":
        return f"met in {round(row['chance'] * row['runs'])} of {row['runs']} run{'s' * (row['runs'] > 1)}"
    chance = ">99%" if row["chance"] > 0.99 else "<1%" if row["chance"] < 0.01 else f"{row['chance']:.0%}"
    remarks = [row["basis"]] * (row["basis"] != "predicted") + ["extrapolated"] * row["extrapolated"]
    return ", ".join([chance, *remarks])


def _outcome(row: Mapping[str, Any]) -> str:
    if math.isnan(row["measured"]):
        return "no result"
    verdict = ", held" if row["held"] else ", MISSED"
    return amount(row["column"], row["measured"]) + verdict * bool(row["requirement"])


def _estimate(row: Mapping[str, Any], column: str) -> str:
    return _marked(row, amount(column, row[column], row[f"{column}_low"], row[f"{column}_high"]))


def _marked(row: Mapping[str, Any], text: str) -> str:
    return text if row["basis"] == "measured" else f"~{text}"


def amount(column: str, value: float, low: float = 0, high: float = 0) -> str:
    """To three figures, with a unit and any range: `12.9 ms (6.75–22.6)`."""
    worth, unit = 1.0, next((unit for word, unit in _UNITS.items() if word in column), "")
    if column.startswith("latency_us"):
        worth, unit = (1e6, " s") if value >= 1e6 else (1e3, " ms") if value >= 1e3 else (1, " µs")

    def figures(number: float) -> str:
        return f"{number / worth:,.0f}" if number / worth >= 100 else f"{round(number / worth, 4):.3g}"

    return (
        figures(value)
        + unit
        + (f" ({figures(low)}–{figures(high)})" if figures(low) != figures(high) else "")
    )

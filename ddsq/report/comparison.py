"""The page of `ddsq compare --chart`, and its charts."""

import numpy as np

from ddsq.advice.changes.comparison import Change, Comparison, GateResult
from ddsq.advice.changes.gates import Gate
from ddsq.models.saturation import under_saturation
from ddsq.report.axes import metric_axis, number_axis, titled
from ddsq.report.drawing import (
    AMBER,
    BLUE,
    GREEN,
    RED,
    Figure,
    dots,
    figure,
    guide,
    labelled,
    numbers,
    plain,
    sample,
    wrapped,
)
from ddsq.report.labels import captions
from ddsq.report.rendering import render
from ddsq.report.study import named_values
from ddsq.spec.frames import completed, varying
from ddsq.spec.units import counted

_COLOURS = {GateResult.PASS: GREEN, GateResult.CANNOT_TELL: AMBER, GateResult.REGRESSION: RED}


def render_comparison(comparison: Comparison) -> str:
    configurations = completed(comparison.declarations, comparison.configurations)
    return render(
        "comparison.html",
        name=f"{comparison.old} and {comparison.new}",
        comparison=comparison,
        saturated=under_saturation(comparison.declarations, configurations).any(),
        gates=_sections(comparison, comparison.gates),
        others=_sections(comparison, comparison.others),
    )


def by_gate(changes: list[Change]) -> dict[Gate, list[Change]]:
    """Each gate's change over all configurations, and then those of its regions."""
    return {gate: [each for each in changes if each.gate == gate] for gate in (each.gate for each in changes)}


def _sections(comparison: Comparison, changes: list[Change]) -> list[tuple[Gate, list[Change], list[Figure]]]:
    return [
        (gate, own, [changes_chart(own), old_and_new_chart(comparison, own)] if own[0].members else [])
        for gate, own in by_gate(changes).items()
    ]


def region_name(changes: list[Change], position: int) -> str:
    return f"region {position}" if changes[position].region else "all"


def changes_chart(changes: list[Change]) -> Figure:
    """The changes of one gate with their intervals, against its limit. An unknown interval runs to the edge."""
    gate = changes[0].gate
    amounts = np.array([*(each.change for each in changes), [gate.direction * gate.limit] * 3])
    if gate.relative:
        amounts = np.where(np.isfinite(amounts), 100 * np.expm1(amounts.clip(max=50)), amounts)
    unit = "%" if gate.relative else gate.statistic.metric.unit.replace("%", "pt")
    across = number_axis(f"change in {gate.statistic.title}", unit, amounts[np.isfinite(amounts)])
    rows = [-0.6, len(changes) - 0.4]
    traces = [guide("no change", [0, 0], rows), guide(gate.text, amounts[-1, :2], rows, RED)]
    for position, change in enumerate(changes):
        value, low, high = across.place(amounts[position])
        colour = _COLOURS[change.finding]
        marks = dots(change.finding, [low, high, value], [position] * 3, colour, size=[4, 4, 12], opacity=1)
        marks |= {"mode": "lines+markers", "line": {"color": colour}, "showlegend": False}
        label = plain(f"{gate.statistic.title}: {change.amount}")
        caption = wrapped(
            [region_name(changes, position), counted(len(change.members), "configuration"), change.finding]
        )
        traces.append(labelled(marks, [label] * 3, [caption] * 3))
    positions = range(len(changes))
    names = [f"{region_name(changes, each)} " for each in positions]
    up = {"range": rows[::-1], "tickvals": numbers(positions), "ticktext": names, "showgrid": False}
    return figure(traces, across.layout, up, legend=True, height=150 + 40 * len(changes))


def old_and_new_chart(comparison: Comparison, changes: list[Change]) -> Figure:
    """Each configuration's median on both sides, for one gate's `changes`. Those that regressed are marked."""
    statistic, table = changes[0].gate.statistic, comparison.configurations.reset_index(drop=True)
    old, new = (f"{statistic.column}_{side}" for side in ("old", "new"))
    axis = metric_axis(f"{statistic.title}, old", statistic.metric, table[old], table[new])
    names = varying(table, [name for name in comparison.declarations.names if name in table])
    parameters = [comparison.declarations.parameter(name) for name in names]
    regressed = [position for position, each in enumerate(changes) if each.finding is GateResult.REGRESSION]
    marked = [member for position in regressed for member in changes[position].members]
    groups = [("configurations", table.drop(marked), BLUE)]
    groups += [
        (f"regressed: {region_name(changes, each)}", table.loc[changes[each].members], RED)
        for each in regressed
    ]
    traces = [guide("no change", axis.ends, axis.ends)]
    for name, rows, colour in groups:
        rows = sample(rows.dropna(subset=[old, new]))
        labels = zip(
            named_values(statistic, rows[old], "Old "),
            named_values(statistic, rows[new], "New "),
            strict=True,
        )
        points = dots(
            name,
            axis.place(rows[old]),
            axis.place(rows[new]),
            colour,
            symbol="diamond" if colour == RED else "circle",
        )
        traces.append(labelled(points, map("<br>".join, labels), captions(parameters, rows)))
    return figure(traces, axis.layout, axis.layout | titled("new"), legend=True, height=340)

"""How the outcome of a tune is printed."""

from typing import TYPE_CHECKING

from ddsq.cli.output import print_table
from ddsq.spec.units import counted

if TYPE_CHECKING:
    from ddsq.campaign.campaign import Campaign
    from ddsq.search.tuning.record import TuningRecord, TuningTest
    from ddsq.spec.declarations import Declarations


def print_tuning(campaign: "Campaign", record: "TuningRecord") -> None:
    declarations = campaign.declarations
    print(f"\n{_headline(record)}")
    if not record.best or not any(test.outcome != "failed" for test in record.history):
        print(f"`ddsq logs {campaign.name}` has the tests' output.")
        return
    _print_results(declarations, record)
    _print_changes(declarations, record)
    for text in _remarks(campaign, record):
        print(text)


def _headline(record: "TuningRecord") -> str:
    goal = " and ".join(record.requirements)
    if not record.confirmed or not record.best:
        return f"Nothing was confirmed{f' to meet {goal}' if goal else ''}: {record.note}."
    settings = f"with {counted(len(record.changes), 'change')}" if record.changes else "at its defaults"
    achieved = [f"meets {goal}"] if goal else []
    if record.objective:
        achieved.append(f"has the {record.objective} that was found")
    tests = counted(record.tests, "test")
    return f"Confirmed after {tests}: {record.best['workload']} {settings} {', and '.join(achieved)}."


def _print_results(declarations: "Declarations", record: "TuningRecord") -> None:
    """Each workload's defaults beside the answer."""
    baselines = {test.workload: test for test in record.history[::-1] if not test.changes and not test.case}
    shown = [(f"{workload} defaults", test) for workload, test in sorted(baselines.items())]
    label = "tuned" if record.confirmed else "nearest miss"
    if not record.changes:
        label = "the same, again"
    shown += [(label, test) for test in record.tuned if test not in baselines.values()]
    differing = [name for name in record.cases[0] if len({case[name] for case in record.cases}) > 1]
    statistics = [declarations.statistics[column] for column in record.columns]
    rows = [
        [
            title,
            *(declarations.parameter(name).format(record.cases[test.case][name]) for name in differing),
            *(each.metric.format(test.results.get(each.column)) for each in statistics),
            f"{test.duration_sec} s{', cut short' if test.cut_short else ''}",
            "met" if test.outcome == "narrow" else test.outcome,
        ]
        for title, test in shown
    ]
    titles = [declarations.parameter(name).title for name in differing]
    print_table(["", *titles, *(each.title for each in statistics), "test", ""], rows)


def _print_changes(declarations: "Declarations", record: "TuningRecord") -> None:
    rows = []
    for change in record.changes:
        parameter = declarations.parameter(change.name)
        bought = "not tried without it"
        if change.with_it and change.without_it:
            bought = _difference(declarations, record, change.without_it, change.with_it)
        rows.append([change.name, parameter.format(change.default), parameter.format(change.value), bought])
    if rows:
        print_table(["setting", "from", "to", "what it buys"], rows)


def _difference(
    declarations: "Declarations", record: "TuningRecord", before: "TuningTest", after: "TuningTest"
) -> str:
    """Such as `p99 latency 323 ms -> 43 ms`."""
    if before.outcome == "failed":
        return "the test failed without it"
    if before.outcome == "met" and before.shortfall < after.shortfall + 0.1 and not record.objective:
        return "nothing that a short test shows; kept to be safe"
    parts = []
    for statistic in (declarations.statistics[column] for column in record.columns):
        old, new = (statistic.metric.format(test.results.get(statistic.column)) for test in (before, after))
        if statistic.metric.modelled and old != new:
            parts.append(f"{statistic.title} {old} -> {new}")
    return ", ".join(parts) or "no difference was seen"


def _remarks(campaign: "Campaign", record: "TuningRecord") -> list[str]:
    from ddsq.models.saturation import under_saturation
    from ddsq.spec.frames import to_frame

    remarks = [f"Blocked by {text}." for text in record.blocking]
    if not record.confirmed:
        remarks += [f"Note: {text}." for text in record.warnings]
        worst = max(record.tuned, key=lambda test: test.shortfall)
        remarks += [f"Note: {text}" for text in worst.notes.splitlines()]
        if "budget" in record.note:
            remarks.append(f"Run it again with --budget {2 * record.budget} to search on.")
    elif any(test.outcome == "narrow" for test in record.tuned):
        remarks.append("It took a second run, since the first had little to spare or a late outlier.")
    if (
        record.best
        and under_saturation(campaign.declarations, to_frame(campaign.declarations, [record.best])).any()
    ):
        remarks.append(
            "This is under saturation, so latency is mostly queueing; give your rate_hz to pace it."
        )
    return remarks

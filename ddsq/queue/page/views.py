"""What the templates show of a campaign's results and of one test."""

from typing import NamedTuple

from ddsq.errors import InputError, StoreError
from ddsq.importing.details import series_of
from ddsq.queue.page.charts import PageChart, results_chart, series_chart
from ddsq.queue.page.choices import ViewRequest
from ddsq.queue.page.listing import PageOfTests, list_tests
from ddsq.queue.page.results import CampaignResults
from ddsq.spec.frames import to_configurations
from ddsq.spec.parameters import Value, is_unset
from ddsq.store.columns import EXCLUDED, FAILED, UNRECORDED
from ddsq.store.records import load_attempts
from ddsq.store.run import Run
from ddsq.store.store import Store
from ddsq.workloads.registry import built_in_workloads

IN_ORDER = "-"
_CIRCUMSTANCES = {"testbed": "testbed", "workload_version": "version"}


class ResultsView(NamedTuple):
    results: CampaignResults
    chart: PageChart | None  #: None while no test has a value
    x: str  #: the name of the parameter along the chart, or IN_ORDER
    y: str
    listing: PageOfTests
    outcome_counts: dict[str, int]
    saturation: str  #: "all" or "some" if tests are under it
    profile_test: str  #: the id of the test whose settings a tune has confirmed, if they have a profile


class OneTest(NamedTuple):
    id: str
    outcome: str
    measured_at: str  #: empty if it was not recorded
    failure: str
    notes: list[str]
    saturated: bool
    results: list[tuple[str, str]]
    settings: list[tuple[str, str]]  #: those that are not the defaults, or that the campaign names
    defaults: list[tuple[str, str]]
    charts: list[PageChart]
    attempts: list[Run]  #: earlier ones, which were not accepted
    has_profile: bool


def results_view(results: CampaignResults, request: ViewRequest) -> ResultsView:
    """A column or parameter that the campaign does not have gives way to the usual one."""
    parameters = {each.name: each for each in results.varied}
    x = IN_ORDER if results.tuning else next(iter(parameters), IN_ORDER)
    if request.x in (*parameters, IN_ORDER):
        x = request.x
    statistics = {each.column: each for each in results.statistics}
    y = request.y if request.y in statistics else next(iter(statistics), "")
    saturation = "all" if results.saturated.all() else "some" if results.saturated.any() else ""
    confirmed = results.tuning.tuned[0] if results.tuning and results.tuning.confirmed else None
    return ResultsView(
        results,
        results_chart(results, statistics[y], parameters.get(x)) if y else None,
        x,
        y,
        list_tests(results, request.find, request.outcome, request.page, request.size),
        {str(outcome): count for outcome, count in sorted(results.outcomes.value_counts().items())},
        saturation,
        confirmed.id if confirmed and _has_profile(results, confirmed.workload) else "",
    )


def _has_profile(results: CampaignResults, workload: str) -> bool:
    declared = results.campaign.declared.get(workload)
    return (declared.vendor if declared else workload) in built_in_workloads()


def _position(results: CampaignResults, test: str) -> int:
    found = results.rows.index[results.rows["result_id"] == test]
    if found.empty:
        raise InputError(f"{results.campaign.name} has no result or failure of the test {test}")
    return int(found[0])


def configuration_of(results: CampaignResults, test: str) -> dict[str, Value]:
    """With the version of its workload. Raises InputError."""
    row = results.rows.iloc[[_position(results, test)]]
    version = row["workload_version"].iloc[0]
    configuration = to_configurations(results.declarations, row)[0]
    return configuration | {"workload_version": None if version == UNRECORDED else version}


def one_test(store: Store, results: CampaignResults, test: str) -> OneTest:
    """Reads only this test's own files. Raises InputError."""
    position, name = _position(results, test), results.campaign.name
    row = results.rows.iloc[position]
    notes = [] if row[FAILED] else row["notes"].splitlines()
    if not is_unset(row[EXCLUDED]):
        notes.append(f"excluded: {row[EXCLUDED]}")
    try:
        charts = [series_chart(series) for series in series_of(store, name, test)]
    except StoreError as error:
        charts = []
        notes.append(f"no series: {error}")
    values = []
    for column, statistic in results.declarations.statistics.items():
        if not is_unset(row.get(column)):
            doubt = " (untrusted)" if statistic.metric.name in row["untrusted"].split() else ""
            values.append((statistic.title, statistic.metric.format(row[column]) + doubt))
    settings, defaults = [], []
    usual = results.declarations.defaults(row["workload"])
    for parameter in results.declarations.parameters:
        value = parameter.format(row[parameter.name])
        if parameter.name in results.campaign.space.axes or value != parameter.format(usual[parameter.name]):
            settings.append((parameter.title, value))
        else:
            defaults.append((parameter.title, value))
    if not is_unset(row["duration_sec"]):
        settings.append(("duration", f"{row['duration_sec']:g} s"))
    settings += [
        (title, row[column]) for column, title in _CIRCUMSTANCES.items() if not is_unset(row[column])
    ]
    return OneTest(
        test,
        results.outcomes.iloc[position],
        "" if is_unset(row["measured_at"]) else row["measured_at"],
        row["notes"] if row[FAILED] else "",
        notes,
        bool(results.saturated[position]),
        values,
        settings,
        defaults,
        [chart for chart in charts if chart.dots],
        load_attempts(store, name, test),
        _has_profile(results, row["workload"]),
    )

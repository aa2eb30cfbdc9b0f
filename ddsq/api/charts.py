"""The report's charts as Plotly figures, for a notebook.

Each takes a dataset's name. A `result` is named as in a requirement, such as "p99" or "throughput_mbps", and
defaults to the one that the report leads with. `where` and `pool` choose the tests as they do for the report.
"""

from collections.abc import Mapping

from plotly import graph_objects

from ddsq.advice.changes.comparison import Change, Comparison
from ddsq.api.context import open_store
from ddsq.errors import InputError, ModelError
from ddsq.models.fitting import fit_model
from ddsq.models.model import Model
from ddsq.report import charts, comparison, drawing, tuning
from ddsq.report.analysis import influence, reference_configuration, saved_model, why_unranked
from ddsq.report.effects import Effects
from ddsq.report.study import Study, open_study
from ddsq.report.validation import validate
from ddsq.search.tuning.record import TuningRecord
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import parse_column

Where = Mapping[str, str] | None


def plot_effect(
    name: str, parameter: str, result: str | None = None, where: Where = None, pool: bool = False
) -> graph_objects.Figure:
    """The tests against one parameter and, if there are enough for a model, the prediction with its interval."""
    study = open_study(open_store(), name, where, pool)
    statistic, moving = _statistic(study, result), _varied(study, parameter)
    try:
        model = _model(study, statistic)
    except ModelError:
        model = None
    [chart] = Effects(study, reference_configuration(study), [moving]).charts(statistic, model)
    return _figure(chart).update_layout(showlegend=True)


def plot_influence(
    name: str, result: str | None = None, where: Where = None, pool: bool = False
) -> graph_objects.Figure:
    """Which parameters matter most. Raises ModelError if the data cannot tell."""
    study = open_study(open_store(), name, where, pool)
    statistic = _statistic(study, result)
    model = _model(study, statistic)
    if why := why_unranked(study, model, statistic):
        raise ModelError(f"the parameters cannot be ranked for {statistic.title}: {why}")
    return _figure(charts.influence_bars(influence(study, model, statistic)))


def plot_tradeoff(
    name: str, first: str, second: str, where: Where = None, pool: bool = False
) -> graph_objects.Figure:
    """Two results of each measured configuration, with those marked that no other beats in both."""
    study = open_study(open_store(), name, where, pool)
    across, up = _statistic(study, first), _statistic(study, second)
    if across == up:
        raise InputError(f"a trade-off needs two different results, and both are {across.column}")
    return _figure(charts.tradeoff(study, across, up))


def plot_coverage(
    name: str, first: str, second: str, where: Where = None, pool: bool = False
) -> graph_objects.Figure:
    """Which values of two parameters were tried together, and where tests failed."""
    study = open_study(open_store(), name, where, pool)
    return _figure(charts.coverage(study, _varied(study, first), _varied(study, second)))


def plot_accuracy(
    name: str, result: str | None = None, where: Where = None, pool: bool = False
) -> graph_objects.Figure:
    """Predicted against measured, for configurations that were held out. Raises ModelError on too little data."""
    study = open_study(open_store(), name, where, pool)
    statistic = _statistic(study, result)
    held_out, scores = validate(study.rows, study.declarations, [statistic])
    if not scores:
        raise ModelError(f"too few tests of {name} measured {statistic.column}")
    return _figure(charts.accuracy(study, held_out, statistic))


def plot_timeline(name: str, where: Where = None, pool: bool = False) -> graph_objects.Figure:
    """When each test ran, and which failed."""
    chart = charts.timeline(open_study(open_store(), name, where, pool))
    if not chart:
        raise InputError(f"{name} has no two tests whose times were recorded")
    return _figure(chart)


def plot_tuning(name: str, result: str | None = None) -> graph_objects.Figure:
    """Each test of a tune in turn, against the requirement."""
    study = open_study(open_store(), name, pool=True)
    record = _tuning(study)
    statistic = _statistic(study, result) if result else None
    if statistic and statistic.column not in record.columns:
        raise InputError(f"the tune of {name} judges by {', '.join(record.columns)}, not by {result}")
    declarations = study.campaign.declarations if study.campaign else study.declarations
    return _figure(tuning.progress_chart(declarations, record, statistic))


def plot_defaults_and_tuned(name: str) -> graph_objects.Figure:
    """The percentiles of a tune's answer beside those of the defaults."""
    study = open_study(open_store(), name, pool=True)
    chart = tuning.defaults_and_tuned_chart(study, _tuning(study))
    if not chart:
        raise InputError(f"the tune of {name} has measured no distribution to draw")
    return _figure(chart)


def plot_changes(compared: Comparison, result: str | None = None) -> graph_objects.Figure:
    """Of what `ddsq.compare` returned: how one result changed, with its interval, against its gate."""
    return _figure(comparison.changes_chart(_changes(compared, result)))


def plot_old_and_new(compared: Comparison, result: str | None = None) -> graph_objects.Figure:
    """Of what `ddsq.compare` returned: one result of each configuration, with those marked that regressed."""
    return _figure(comparison.old_and_new_chart(compared, _changes(compared, result)))


def _figure(chart: drawing.Figure) -> graph_objects.Figure:
    """On white, since a notebook's theme is not known."""
    return graph_objects.Figure(chart).update_layout(template="plotly_white", paper_bgcolor="white")


def _named_result(declarations: Declarations, result: str) -> Statistic:
    found = parse_column(result, declarations)
    if not isinstance(found, Statistic):
        raise InputError(f"{result} is a parameter, not a result")
    return found


def _statistic(study: Study, result: str | None) -> Statistic:
    found = [_named_result(study.declarations, result)] if result else study.statistics
    if not found or not study.has(found[0].column):
        raise InputError(f"no test of {study.name} has {result or 'a result'}")
    return found[0]


def _varied(study: Study, name: str) -> Parameter:
    parameter = study.declarations.parameter(name)
    if parameter not in study.varied:
        raise InputError(f"{parameter.name} is the same in every test of {study.name}")
    return parameter


def _model(study: Study, statistic: Statistic) -> Model:
    metric = statistic.metric.name
    model = saved_model(open_store(), study, metric) or fit_model(study.rows, study.declarations, metric)
    if statistic.name not in model.statistics:
        raise ModelError(f"too few tests of {study.name} measured {statistic.column}")
    return model


def _tuning(study: Study) -> TuningRecord:
    if not study.tuning:
        raise InputError(f"{study.name} is not a tune; `ddsq tune FILE` makes one")
    return study.tuning


def _changes(compared: Comparison, result: str | None) -> list[Change]:
    wanted = _named_result(compared.declarations, result) if result else None
    for gate, changes in comparison.by_gate([*compared.gates, *compared.others]).items():
        if changes[0].members and wanted in (None, gate.statistic):
            return changes
    raise InputError(f"{result or 'no result'} was {'not ' if result else ''}compared; name one in `fail_if`")

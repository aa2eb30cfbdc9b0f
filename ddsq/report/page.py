"""Gathers a dataset's health, charts and scores into one HTML page that needs no network."""

import itertools
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import jinja2
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from plotly.offline import get_plotlyjs

from ddsq.errors import ModelError
from ddsq.jobs import Progress
from ddsq.models.model import Model
from ddsq.models.saved import load_model
from ddsq.report import charts, quantities
from ddsq.report.analysis import Analysis, analyse, examples, influence, reference_configuration, sweep
from ddsq.report.health import Health, campaign_health, endpoints, metric_gaps
from ddsq.report.quantities import LEVELS, QUANTITIES, described, value_name
from ddsq.spec.configuration import PARAMETERS
from ddsq.store.columns import CONDITIONS
from ddsq.store.datasets import dataset_state, has_dataset, load_dataset, missing_dataset
from ddsq.store.selection import attributed, columns_of, matching, trusted_values
from ddsq.store.store import Store

MOST_LISTED = 200
#: With fewer tests, starting processes takes longer than it saves.
PARALLEL_FROM = 200


def render_report(
    store: Store, name: str, where: Mapping[str, str], pool: bool, progress: Progress | None = None
) -> str:
    """Of results measured under different conditions the commonest are shown, unless `pool`."""
    health = campaign_health(store, name)
    facts: dict[str, Any] = {"name": name, "health": health, "where": where}
    if has_dataset(store, name):
        rows = matching(attributed(store, name, load_dataset(store, name)), name, where)
        trained = [_current_model(store, name, quantity.metric, where, pool) for quantity in QUANTITIES]
        facts |= _results(rows, health, pool, trained, progress or (lambda done, total: None))
    elif health.planned is None:
        raise missing_dataset(store, name)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {
        "figures": quantities.figures,
        "statistic": quantities.statistic_name,
        "decimals": quantities.decimals,
        "count": "{:,}".format,
    }
    return templates.get_template("report.html").render(
        facts,
        titles=quantities.TITLES,
        most_dots=charts.MOST_DOTS,
        plotly=get_plotlyjs(),
        version=version("ddsq"),
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )


def _current_model(
    store: Store, name: str, metric: str, where: Mapping[str, str], pool: bool
) -> Model | None:
    try:
        model = load_model(store, name, metric, "auto")
    except ModelError:
        return None
    wanted = {"dataset_state": dataset_state(store, name), "where": dict(where), "pool": pool}
    return model if all(model.record.get(key) == value for key, value in wanted.items()) else None


def _results(
    everything: pd.DataFrame, health: Health, pool: bool, trained: list[Model | None], progress: Progress
) -> dict[str, Any]:
    groups = everything[list(CONDITIONS)].value_counts()
    chosen = (
        everything
        if pool
        else everything[(everything[list(CONDITIONS)] == list(groups.index[0])).all(axis=1)]
    )
    rows = trusted_values(chosen, pool=True)
    varied = [parameter for parameter in PARAMETERS if rows[parameter].nunique() > 1]
    reference, sections = reference_configuration(rows), []
    workers = min(len(QUANTITIES), cpu_count()) if len(rows) >= PARALLEL_FROM else 1
    progress(0, len(QUANTITIES))
    for analysis in Parallel(workers, return_as="generator", max_nbytes=None)(
        delayed(analyse)(rows[[*PARAMETERS, *columns_of(quantity.metric)]], quantity, model)
        for quantity, model in zip(QUANTITIES, trained, strict=True)
    ):
        sections.append(_section(analysis, reference, varied))
        progress(len(sections), len(QUANTITIES))
    failed = health.failed_configurations
    return {
        "tests": len(rows),
        "configurations": len(rows.drop_duplicates(list(PARAMETERS))),
        "groups": list(groups.items()),
        "pool": pool,
        "versions": sorted(rows["workload_version"].dropna().unique()),
        "durations": sorted(rows["duration_sec"].dropna().astype(int).unique().tolist()),
        "testbed_seconds": rows["run_sec"].sum(),
        "gaps": metric_gaps(chosen),
        "endpoints": endpoints(chosen),
        "timeline": _timeline(rows, health),
        "ranges": {parameter: _range(rows[parameter], parameter) for parameter in PARAMETERS},
        "coverage": [
            charts.coverage(rows, failed, *pair) for pair in itertools.combinations(PARAMETERS[:3], 2)
        ],
        "kinds": _kinds(rows),
        "varied": varied,
        "reference": described(reference)[0],
        "sections": sections,
        "listed": _listed(rows) if len(rows) <= MOST_LISTED else [],
    }


def _section(analysis: Analysis, reference: pd.DataFrame, varied: list[str]) -> dict[str, Any]:
    quantity, model, held_out, rows = analysis.quantity, analysis.model, analysis.held_out, analysis.rows
    section: dict[str, Any] = vars(analysis).copy()
    if not analysis.statistics:
        return section
    first = analysis.statistics[0]
    sweeps = {parameter: model and sweep(model, rows, reference, parameter) for parameter in varied}
    section["extremes"] = (rows[quantity.column(first)] * quantity.scale).agg(["min", "max"]).tolist()
    section["effects"] = {
        each: charts.effects(analysis, each, reference, sweeps) for each in analysis.statistics
    }
    section["zeros"] = int((rows[list(map(quantity.column, analysis.statistics))] == 0).any(axis=1).sum())
    if model:
        factors = influence(model, rows, first)
        section["strongest"] = max(factors, key=factors.__getitem__)
        section["influence"] = charts.influence_bars(factors, quantity)
    if held_out is not None and analysis.scores:
        section["error_factor"] = math.exp(analysis.scores[0]["models"]["auto"]["log_error"])
        section["sampled"] = len(held_out) < len(rows)
        section["scatters"] = [
            charts.scatter(analysis, held_out, each["statistic"]) for each in analysis.scores
        ]
        section["examples"] = [
            (
                title,
                described(rows.loc[[row]])[0],
                charts.distribution(quantity, rows.loc[row], held_out.loc[row]),
            )
            for title, row in examples(analysis, held_out).items()
        ]
    return section


def _timeline(rows: pd.DataFrame, health: Health) -> charts.Figure | None:
    times, failures = (
        pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").dropna().dt.as_unit("us")
        for texts in (
            rows["measured_at"],
            pd.Series([run.started_at for run in health.failures], dtype="str"),
        )
    )
    return charts.timeline(times, failures) if times.nunique() > 1 else None


def _range(values: pd.Series, parameter: str) -> str:
    names = [value_name(parameter, value) for value in sorted(values.unique())]
    return ", ".join(names) if len(names) <= 4 and parameter != "datalen_bytes" else _span(names)


def _span(names: list[str]) -> str:
    return f"{names[0]} to {names[-1]} ({len(names):,} values)" if len(names) > 1 else names[0]


def _kinds(rows: pd.DataFrame) -> pd.DataFrame:
    """How many tests there are of each reliability and delivery, by durability."""
    counts = pd.crosstab([rows["reliability"], rows["multicast"]], rows["durability"])
    counts = counts.reindex(itertools.product((1, 0), (0, 1)), fill_value=0)
    index = [
        f"{LEVELS['reliability'][reliable]}, {LEVELS['multicast'][cast]}" for reliable, cast in counts.index
    ]
    return counts.set_axis(index).rename(columns=lambda level: LEVELS["durability"][level])


def _listed(rows: pd.DataFrame) -> list[tuple[str, list[float]]]:
    rows = rows.sort_values(list(PARAMETERS))
    values = [
        rows[quantity.column(each)] * quantity.scale
        for quantity in QUANTITIES
        for each in quantity.statistics
    ]
    return list(zip(described(rows), pd.concat(values, axis=1).to_numpy().tolist(), strict=True))

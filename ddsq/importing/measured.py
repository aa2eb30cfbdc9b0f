"""The row of a test that was measured from its series."""

import functools
from collections.abc import Sequence

import numpy as np

from ddsq.campaign.declaring import for_tests
from ddsq.errors import InputError
from ddsq.importing.layout import Label
from ddsq.importing.rows import ImportOptions, ImportOutcome, ImportStatus, Row, UnitRows
from ddsq.spec.declarations import Declarations, united
from ddsq.spec.parameters import Value
from ddsq.spec.standard import DURATION_SEC, LATENCY_COUNT, PAPER_PARAMETERS
from ddsq.spec.tests import Test, parse_autoperf_name
from ddsq.store.upgrades import released_declarations
from ddsq.workloads.perftest.banner import BANNER_DECLARATIONS
from ddsq.workloads.perftest.declarations import PERFTEST
from ddsq.workloads.perftest.measurement import COLUMNS, Measurement

#: What measured a result, unless the user says otherwise.
PERFTEST_NAME = "perftest"
ALL_METRICS = [metric.name for metric in PERFTEST.metrics]
_DEFAULTS = BANNER_DECLARATIONS.defaults()
_PAPER_NAMES = [parameter.name for parameter in PAPER_PARAMETERS]


def named_test(name: str) -> Test:
    """Its duration is 0 if the name has none. Raises InputError."""
    test = parse_autoperf_name(name, 0)
    values = (*test.configuration.values(), test.latency_count, test.duration_sec or 1)
    for parameter, value in zip((*PAPER_PARAMETERS, LATENCY_COUNT, DURATION_SEC), values, strict=True):
        if refusal := parameter.refusal(value):
            raise InputError(f"in its name, {refusal}")
    return test


def add_measured(
    found: UnitRows,
    test: Test,
    measurement: Measurement,
    ids: Sequence[str],
    label: Label,
    options: ImportOptions,
    version: str | None = None,
) -> None:
    """`ids` are the row's own and perhaps its `other_id`. Neither depends on where the files lie."""
    workload = options.workload or PERFTEST_NAME
    changes = {
        name: value
        for name, value in test.configuration.items()
        if name not in _PAPER_NAMES and value != _DEFAULTS[name]
    }
    declarations = _declarations(workload, tuple(changes.items()))
    earlier = found.declarations.get(workload, declarations)
    found.declarations[workload] = (
        declarations if earlier is declarations else united([earlier, declarations])
    )
    own_id, *other_ids = (each if label.repeat == 1 else f"{each}-{label.repeat}" for each in ids)
    notes = measurement.gaps + measurement.remarks[:3]
    description = {
        "result_id": own_id,
        **{name: test.configuration.get(name, _DEFAULTS[name]) for name in _PAPER_NAMES},
        **changes,
        "duration_sec": test.duration_sec or None,
        "latency_count": test.latency_count or None,
        "workload": workload,
        "workload_version": version,
        "source": label.place,
        "untrusted": " ".join(measurement.untrusted),
        "notes": "\n".join(notes),
    }
    status = ImportStatus.IN_PART if measurement.gaps else ImportStatus.TAKEN
    if np.isnan(measurement.values).all():
        status = ImportStatus.FAILED
    outcome = ImportOutcome(label.place, status, "; ".join(notes))
    found.rows.append(Row(description, COLUMNS, measurement.values, outcome, next(iter(other_ids), None)))
    found.series[label.place] = measurement.series


@functools.lru_cache(maxsize=256)
def _declarations(workload: str, changes: tuple[tuple[str, Value], ...]) -> Declarations:
    """Those of a testbed's Perftest, and whatever more this test has."""
    usual = PERFTEST if workload == PERFTEST_NAME else released_declarations()
    parameters = {parameter.name: parameter for parameter in usual.parameters}
    for name, value in changes:
        parameter = parameters.get(name) or BANNER_DECLARATIONS.parameter(name)
        if parameter.is_text and parameter.choices:
            parameter = parameter.but(choices={**parameter.choices, str(value): value})
        parameters[name] = parameter
    return for_tests(workload, Declarations(parameters=tuple(parameters.values()), metrics=PERFTEST.metrics))

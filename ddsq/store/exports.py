"""A dataset as users see it: the columns worth showing, and the declarations that let an export be imported again."""

import json
from collections.abc import Collection

import pandas as pd

from ddsq.campaign.declaring import for_tests
from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations, topics_of, united
from ddsq.spec.frames import in_use
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.standard import BASE_PROFILE, PAPER_METRICS, PAPER_PARAMETERS, RATE_HZ
from ddsq.store.checks import FORMAT_VERSION, checked_format
from ddsq.store.columns import DECLARATIONS, DESCRIPTION
from ddsq.store.schema import ByWorkload
from ddsq.store.upgrades import released_declarations
from ddsq.workloads.registry import built_in_workloads


def columns_worth_showing(
    rows: pd.DataFrame, declarations: ByWorkload, together: Declarations, named: Collection[str]
) -> list[str]:
    """All but what ddsq itself declares and no row uses: a setting left at its default, a result never measured.

    The rate and the paper's columns always stay, and so do the parameters that are `named`.
    `together` are the `declarations` across workloads.
    """
    shared = {BASE_PROFILE.name, *(parameter.name for parameter in LINK_PARAMETERS.values())}
    kept = {*DESCRIPTION, *named, *in_use(together, rows)}
    usual = {parameter.name for parameter in (*PAPER_PARAMETERS, RATE_HZ)}
    kept.update(name for name in together.names if name.rpartition(".")[2] in usual)
    kept.update(column for metric in PAPER_METRICS for column in metric.columns)
    for workload in declarations.keys() - built_in_workloads().keys():
        kept.update({*declarations[workload].names, *declarations[workload].statistics} - shared)
    for metric in together.metrics:
        if any(column not in kept and rows[column].notna().any() for column in metric.columns):
            kept.update(metric.columns)
    declared = {*together.names, *together.statistics}
    return [column for column in rows.columns if column in kept or column not in declared]


def _usual_declarations(workload: str, columns: Collection[str]) -> Declarations:
    """What an export's columns mean when it does not say: those of a built-in workload, and those of format 1."""
    released = released_declarations(workload)
    if workload not in built_in_workloads():
        return released
    topics = topics_of(columns)
    current = for_tests(workload, built_in_workloads()[workload].declarations, topics)
    if topics:
        return current
    lacking = tuple(parameter for parameter in released.parameters if parameter.name not in current.names)
    return united([current, Declarations(parameters=lacking, metrics=released.metrics)])


def with_declarations(rows: pd.DataFrame, declarations: ByWorkload) -> pd.DataFrame:
    """With a last column, in the first row of each workload whose columns ddsq would not know by itself."""
    cells = pd.Series(None, rows.index, "str", DECLARATIONS)
    for position, workload in rows["workload"].drop_duplicates().items():
        own, usual = declarations[workload], _usual_declarations(workload, rows.columns)
        if workload in built_in_workloads() and _explains(usual, own, rows.columns):
            continue
        if own != usual:
            record = {"format": FORMAT_VERSION, **own.model_dump(mode="json", exclude_defaults=True)}
            cells[position] = json.dumps(record, separators=(",", ":"))
    return pd.concat([rows, cells], axis=1) if cells.notna().any() else rows


def _explains(usual: Declarations, own: Declarations, columns: Collection[str]) -> bool:
    """Whether `usual` has each of these columns that `own` has, and admits the same words."""
    for parameter in own.parameters:
        known = usual.find_parameter(parameter.name)
        if parameter.name in columns and not (known and parameter.choices.items() <= known.choices.items()):
            return False
    return all(column in usual.statistics for column in own.statistics if column in columns)


def declarations_in(export: pd.DataFrame) -> dict[str, Declarations]:
    """By workload, for a table that `with_declarations` made, in any order of its rows. Raises InputError."""
    found = {}
    for workload, rows in export.groupby("workload", sort=False):
        cells = rows[DECLARATIONS].dropna() if DECLARATIONS in export else ()
        stated = [_parsed(str(cell)) for cell in cells]
        found[str(workload)] = (
            united(stated) if stated else _usual_declarations(str(workload), export.columns)
        )
    return found


def _parsed(cell: str) -> Declarations:
    try:
        record = json.loads(cell)
        checked_format(record.pop("format"), "the table")
        return Declarations.model_validate(record)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"its column {DECLARATIONS} has been cut short or edited; export it again") from None

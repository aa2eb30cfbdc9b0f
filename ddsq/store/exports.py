"""A dataset as users see it: the columns worth showing, and the declarations that let an export be imported again."""

import json
from collections.abc import Collection

import pandas as pd

from ddsq.campaign.declaring import for_tests
from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations, across_workloads, topics_of, united
from ddsq.spec.frames import in_use
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.parameters import Role
from ddsq.spec.standard import BASE_PROFILE, PAPER_METRICS
from ddsq.store.checks import FORMAT_VERSION, checked_format
from ddsq.store.columns import DECLARATIONS, DESCRIPTION
from ddsq.store.schema import ByWorkload
from ddsq.store.upgrades import released_declarations
from ddsq.workloads.registry import built_in_workloads


def columns_worth_showing(
    rows: pd.DataFrame, declarations: ByWorkload, named: Collection[str] = ()
) -> list[str]:
    """All but what ddsq itself declares and no row uses: a setting left at its default, a result never measured.

    The load and the paper's columns always stay, and so do the parameters that are `named`.
    """
    together = across_workloads(declarations)
    shared = {BASE_PROFILE.name, *(parameter.name for parameter in LINK_PARAMETERS.values())}
    kept = {*DESCRIPTION, *named, *in_use(together, rows)}
    kept.update(parameter.name for parameter in together.with_role(Role.LOAD))
    kept.update(column for metric in PAPER_METRICS for column in metric.columns)
    for workload in declarations.keys() - built_in_workloads().keys():
        kept.update({*declarations[workload].names, *declarations[workload].statistics} - shared)
    for metric in together.metrics:
        if not kept.issuperset(metric.columns) and rows[metric.columns].notna().any(axis=None):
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
    return current if topics else united([current, released])


def with_declarations(rows: pd.DataFrame, declarations: ByWorkload) -> pd.DataFrame:
    """With a last column, in the first row of each workload whose columns ddsq would not know by itself."""
    cells = pd.Series(None, rows.index, "str", DECLARATIONS)
    for position, workload in rows["workload"].drop_duplicates().items():
        own, usual = declarations[workload], _usual_declarations(workload, rows.columns)
        shown = set(rows.columns).intersection([*own.names, *own.statistics])
        if workload in built_in_workloads() and shown <= {*usual.names, *usual.statistics}:
            continue
        if own != usual:
            record = {"format": FORMAT_VERSION, **own.model_dump(mode="json", exclude_defaults=True)}
            cells[position] = json.dumps(record, separators=(",", ":"))
    return pd.concat([rows, cells], axis=1) if cells.notna().any() else rows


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

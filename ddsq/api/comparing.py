"""What changed between two datasets."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ddsq.advice.changes.comparison import Comparison, compare_selections
from ddsq.advice.changes.junit import junit_xml
from ddsq.api.context import open_store
from ddsq.campaign.campaign import as_list
from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.store.history import load_history
from ddsq.store.records import load_campaign
from ddsq.store.selection import select
from ddsq.store.store import Store


def compare(
    old: str,
    new: str,
    fail_if: str | Sequence[str] = (),
    junit: str | Path | None = None,
    chart: str | Path | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
) -> Comparison:
    """Pair the configurations of two datasets, and judge each of `fail_if`, such as "p99>+10%".

    The result's `finding` is "pass", "regression" or "cannot tell", and its `summary` says why.
    `junit` names an XML file to write, and `chart` an HTML page.
    """
    if old == new:
        raise InputError(
            f"{old} is compared with itself; measure it anew with `ddsq submit FILE --name NAME`"
        )
    store = open_store()
    before, after = (select(store, name, where, pool) for name in (old, new))
    comparison = compare_selections((old, new), before, after, as_list(fail_if), _unfinished(store, new))
    if junit:
        write_whole(Path(junit), junit_xml(comparison))
    if chart:
        from ddsq.report.comparison import render_comparison

        write_whole(Path(chart), render_comparison(comparison).encode())
    return comparison


def _unfinished(store: Store, name: str) -> list[str]:
    """The tests that a cancelled or crashed campaign never ran might have shown a regression."""
    record = load_campaign(store, name)
    if not record or record[0].sampling.method in ("adaptive", "tune"):
        return []
    ended = len(load_history(store, name, outline=True).rows)
    return [f"{name} has run only {ended:,} of its {record[1]:,} tests"] if ended < record[1] else []

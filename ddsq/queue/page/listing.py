"""The list of a campaign's tests, a page at a time."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ddsq.queue.page.results import CampaignResults
from ddsq.spec.parameters import is_unset
from ddsq.store.columns import EXCLUDED


class ListedTest(NamedTuple):
    id: str
    number: int  #: in the order of measuring
    settings: str
    outcome: str
    values: list[str]  #: of `CampaignResults.headlines`
    remark: str  #: why it failed or was excluded, or what was noticed


class PageOfTests(NamedTuple):
    tests: list[ListedTest]
    matches: int
    page: int
    pages: int


def describe_settings(results: CampaignResults, row: Mapping[Hashable, Any]) -> str:
    """What sets this test apart, such as `message size 300 KB, reliability reliable`."""
    shown = results.varied
    if results.tuning:  # it varies dozens of settings, a few at a time
        defaults, planned = results.declarations.defaults(row["workload"]), results.campaign.space.axes
        shown = [
            each
            for each in shown
            if len(planned.get(each.name, ())) > 1
            or each.format(row[each.name]) != each.format(defaults[each.name])
        ]
    words = [f"{each.title} {each.format(row[each.name])}" for each in shown if not is_unset(row[each.name])]
    return ", ".join(words) or ("defaults" if results.varied or results.tuning else row["result_id"])


def list_tests(results: CampaignResults, find: str, outcome: str, page: int, size: int) -> PageOfTests:
    """Newest first. `find` is looked for in ids and remarks."""
    rows, chosen = results.rows, np.ones(len(results.rows), bool)
    if outcome:
        chosen &= (results.outcomes == outcome).to_numpy()
    if find:
        found = [
            rows[column].str.contains(find, case=False, regex=False) for column in ("result_id", "notes")
        ]
        chosen &= (found[0] | found[1]).to_numpy(bool)
    positions = np.flatnonzero(chosen)[::-1]
    pages = max(1, math.ceil(len(positions) / size))
    page = min(max(1, page), pages)
    shown = positions[(page - 1) * size : page * size].tolist()
    tests = [
        ListedTest(
            row["result_id"],
            position + 1,
            describe_settings(results, row),
            results.outcomes.iloc[position],
            [each.metric.format(row[each.column]) for each in results.headlines],
            row["notes"] if is_unset(row[EXCLUDED]) else row[EXCLUDED],
        )
        for position, row in zip(shown, rows.iloc[shown].to_dict("records"), strict=True)
    ]
    return PageOfTests(tests, len(positions), page, pages)

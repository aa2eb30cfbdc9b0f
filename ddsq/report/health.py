"""How a campaign went, and how far its results can be trusted."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

import pandas as pd

from ddsq.campaign.campaign import Campaign
from ddsq.campaign.sampling import expand
from ddsq.report.study import Study
from ddsq.store.columns import FAILED, OWN_RUN
from ddsq.store.ended import ended_tests
from ddsq.store.history import History
from ddsq.store.store import Store

LONGEST_REASON = 300


class PlanProgress(NamedTuple):
    """Of the tests that the campaign asks for as it was last submitted."""

    planned: int
    done: int
    failed: int
    others: int  #: tests in its dataset that it does not ask for

    @property
    def remaining(self) -> int:
        return self.planned - self.done - self.failed


def plan_progress(store: Store, campaign: Campaign) -> PlanProgress | None:
    """None for a campaign that chooses its tests as it goes."""
    if campaign.sampling.method in ("adaptive", "tune"):
        return None
    ended = ended_tests(store, campaign)
    planned = Counter(test.name for test in expand(campaign))
    done = planned & Counter(each.test.name for each in ended.tests if each.failure is None)
    failed = (planned - done) & Counter(each.test.name for each in ended.tests if each.failure is not None)
    others = len(ended.taken) - done.total() - failed.total()
    return PlanProgress(planned.total(), done.total(), failed.total(), others)


def failure_reasons(study: Study, history: History) -> list[tuple[str, list[str]]]:
    """The ids of the tests that failed, by the first line of their reason, commonest first."""
    groups = defaultdict(list)
    for test in study.rows.loc[study.rows[FAILED], "result_id"]:
        run = history.failures.get(test)
        reason = (run.failure or "no reason was recorded") if run else "it was imported with no result"
        groups[reason.strip().partition("\n")[0][:LONGEST_REASON]].append(test)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def untrusted_counts(study: Study) -> list[tuple[str, int]]:
    """In how many tests each metric is not trusted, if in any."""
    return Counter(" ".join(study.rows["untrusted"].dropna()).split()).most_common()


def endpoints(rows: pd.DataFrame) -> dict[str, str]:
    """What the testbed's latest run recorded of each endpoint."""
    recorded = rows.loc[rows["source"] == OWN_RUN, "environment"]
    try:
        environment = json.loads(recorded.iloc[-1]).items()
        return {
            name: "; ".join(f"{key}: {value}" for key, value in facts.items()) for name, facts in environment
        }
    except (IndexError, ValueError, TypeError, AttributeError):  # no runs, or an export that was edited
        return {}

"""How a campaign went, and how far its results can be trusted."""

import json
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from ddsq.spec.configuration import PARAMETERS, parse_test
from ddsq.store.campaigns import load_campaign, load_failures
from ddsq.store.columns import METRICS
from ddsq.store.run import Run
from ddsq.store.runs import finished_tests
from ddsq.store.schema import OWN_RUN
from ddsq.store.selection import columns_of
from ddsq.store.store import Store


class Health(NamedTuple):
    planned: int | None  #: None if the results were only imported
    done: int
    failures: list[Run]

    @property
    def remaining(self) -> int:
        return max(0, (self.planned or 0) - self.done - len(self.failures))

    @property
    def failed_configurations(self) -> pd.DataFrame:
        return pd.DataFrame([parse_test(run.test).configuration for run in self.failures], columns=PARAMETERS)

    @property
    def reasons(self) -> list[tuple[str, list[Run]]]:
        """The failures by the first line of their reason, commonest first."""
        groups = defaultdict(list)
        for run in self.failures:
            groups[(run.failure or "no reason was recorded").strip().partition("\n")[0][:300]].append(run)
        return sorted(groups.items(), key=lambda group: -len(group[1]))


def campaign_health(store: Store, name: str) -> Health:
    record, finished = load_campaign(store, name), finished_tests(store, name)
    failures = [run for run in load_failures(store, name) if run.test not in finished]
    # Confirming runs and imports may add results that the campaign never planned.
    done = min(len(finished), max(0, record[1] - len(failures))) if record else len(finished)
    return Health(record[1] if record else None, done, failures)


def metric_gaps(rows: pd.DataFrame) -> list[tuple[str, int, int, int]]:
    """For each metric that is not trusted in every row: in how many it is trusted, untrusted and missing."""
    gaps = []
    for metric in METRICS:
        present = rows[columns_of(metric)].notna().any(axis=1)
        untrusted = present & rows["untrusted"].str.contains(rf"\b{metric}\b")
        if not present.all() or untrusted.any():
            gaps.append(
                (metric, int((present & ~untrusted).sum()), int(untrusted.sum()), int((~present).sum()))
            )
    return gaps


def endpoints(rows: pd.DataFrame) -> dict[str, str]:
    """What the testbed's latest run recorded of each endpoint."""
    recorded = rows.loc[rows["source"] == OWN_RUN, "environment"]
    try:
        environment = json.loads(recorded.iloc[-1]).items()
        return {
            name: "; ".join(f"{key}: {value}" for key, value in facts.items()) for name, facts in environment
        }
    except (IndexError, ValueError, AttributeError):  # no runs, or an export that was edited
        return {}

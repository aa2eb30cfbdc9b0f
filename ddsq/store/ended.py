"""Which of a campaign's tests have ended, worked out from what the rows say and never from their ids."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from ddsq.spec.tests import Test
from ddsq.store.columns import OWN_RUN, UNRECORDED
from ddsq.store.datasets import has_dataset
from ddsq.store.records import failed_ids
from ddsq.store.store import Store

if TYPE_CHECKING:
    from ddsq.campaign.campaign import Campaign


class EndedTest(NamedTuple):
    """A result or a failure."""

    id: str  #: its `result_id`, or the id of the test that failed; it need not be `test.id`
    test: Test  #: as the campaign names it today
    failure: str | None
    seconds: float  #: testbed time; 0 if it is not known
    imported: bool


class EndedTests(NamedTuple):
    #: Those of the campaign's testbed and workloads, but for any that were excluded to be measured again.
    tests: list[EndedTest]
    taken: set[str]  #: the id of every result and failure, which no new test may have
    testbeds: set[str]  #: of the runs that ddsq measured

    def missing(self, tests: Iterable[Test]) -> list[Test]:
        """Those of `tests` that are still to run, with free ids. Each ended test stands for one repeat."""
        ended = Counter(each.test.name for each in self.tests)
        left = []
        for test in tests:
            if ended[test.name]:
                ended[test.name] -= 1
            else:
                left.append(test)
        return self.with_free_ids(left)

    def with_free_ids(self, tests: Iterable[Test], also_taken: Collection[str] = ()) -> list[Test]:
        """Each with the lowest repeat number that is free."""
        taken, numbered = {*self.taken, *also_taken}, []
        for test in tests:
            repeat = 1
            while f"{test.name}.{repeat}" in taken:
                repeat += 1
            numbered.append(test._replace(repeat=repeat))
            taken.add(numbered[-1].id)
        return numbered


def ended_tests(store: Store, campaign: "Campaign") -> EndedTests:
    """Reads no results, and needs no pandas until there are some."""
    if not has_dataset(store, campaign.name) and not failed_ids(store, campaign.name):
        return EndedTests([], set(), set())
    from ddsq.spec.frames import to_configurations
    from ddsq.store.history import load_history

    history = load_history(store, campaign.name, outline=True, campaign=campaign)
    rows = history.rows
    again = [result_id for result_id, exclusion in history.exclusions.items() if exclusion.again]
    comparable = (rows["testbed"] == campaign.testbed) & (rows["shaping"] != UNRECORDED)
    timed = rows["duration_sec"].notna() & rows["latency_count"].notna()
    counted = rows[comparable & timed & ~rows["result_id"].isin(again)].fillna({"run_sec": 0})
    ended = {}
    for workload in set(campaign.workloads) & history.declarations.keys():
        own, stored = counted[counted["workload"] == workload], history.declarations[workload]
        known, defaults = campaign.declarations_by_workload[workload].names, stored.defaults(workload)
        described = own[["result_id", "duration_sec", "latency_count", "run_sec", "source"]].itertuples()
        for values, (position, result_id, duration, count, seconds, source) in zip(
            to_configurations(stored, own), described, strict=True
        ):
            configuration = {
                name: value
                for name, value in values.items()
                if value is not None and (name in known or value != defaults[name])
            }
            test = campaign.namer.test(configuration | {"workload": workload}, int(duration), int(count))
            failure = history.failures.get(result_id)
            reason = (failure.failure or "") if failure else None
            ended[position] = EndedTest(result_id, test, reason, float(seconds), source != OWN_RUN)
    testbeds = set(rows.loc[rows["source"] == OWN_RUN, "testbed"].tolist())
    return EndedTests(
        [ended[position] for position in sorted(ended)], set(rows["result_id"].tolist()), testbeds
    )

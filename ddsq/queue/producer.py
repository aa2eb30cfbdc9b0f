"""Puts a campaign in the ledger. The store has the last word on what is done, so this also rebuilds it."""

from collections.abc import Sequence
from typing import Literal

from ddsq.campaign.campaign import Campaign
from ddsq.campaign.sampling import batch_size, expand, repeated
from ddsq.errors import InputError
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.campaigns import REFUSED, Endings, Submission
from ddsq.queue.ledger.connection import LEASE_SEC
from ddsq.queue.shared_store import registered_identity
from ddsq.spec.standard import BASE_PROFILE
from ddsq.spec.tests import Test
from ddsq.store.ended import EndedTest, EndedTests, ended_tests
from ddsq.store.records import campaign_names, load_campaign, load_error, save_campaign
from ddsq.store.store import Store


def enqueue(
    ledger: Ledger,
    store: Store | None,
    campaign: Campaign,
    tests: Sequence[Test] | None = None,
    attended: bool = False,
    purpose: Literal["submit", "restore"] = "submit",
    reboots: bool | None = None,
) -> None:
    """Make the campaign's queue those of its `tests` that have not ended.

    Unless `store` is known to be the deployment's, a CPU worker does this again with its own, to `restore`.
    An `attended` campaign runs only while a command waits for it.
    """
    submission, planned = _submission(ledger, store, campaign, tests, purpose)
    submission.reboots = reboots
    if store:
        save_campaign(store, campaign, planned)
    if attended:
        submission.attended_sec = LEASE_SEC
    elif purpose == "submit":
        identity = store and store.identity()
        submission.unverified = not identity or identity != registered_identity(ledger)
    ledger.campaigns.submit(submission)


def reopen(ledger: Ledger, store: Store, name: str) -> Campaign | None:
    """The campaign as last submitted. If only the store knows it, it is added to the ledger, but not started."""
    if campaign := ledger.campaigns.load(name):
        return campaign
    record = load_campaign(store, name)
    if not record:
        return None
    campaign, planned = record
    submission, _ = _submission(ledger, store, campaign, None, "reopen")
    submission.attended_sec, submission.trained = -1, True
    submission.plan_finished = planned > 0  # a tuning campaign has no number of tests until it ends
    ledger.campaigns.submit(submission)
    return campaign


def reopen_all(ledger: Ledger, store: Store) -> None:
    for name in sorted(set(campaign_names(store)) - set(ledger.campaigns.names())):
        reopen(ledger, store, name)


def _submission(
    ledger: Ledger,
    store: Store | None,
    campaign: Campaign,
    tests: Sequence[Test] | None,
    purpose: Literal["submit", "restore", "reopen"],
) -> tuple[Submission, int]:
    """With how many tests the campaign has in all."""
    earlier, method = ledger.campaigns.load(campaign.name), campaign.sampling.method
    pending = ledger.plans.pending(campaign.name) if earlier and method in ("adaptive", "tune") else None
    endings = ledger.campaigns.endings(campaign.name)
    stored = ended_tests(store, campaign) if store else EndedTests([], set(), set())
    _refuse_another_testbed(campaign, earlier, endings, stored)
    ended = _with_unstored(campaign, stored, endings)
    imported = [each.test for each in stored.tests if each.imported]
    if tests is None or (imported and method == "random"):
        tests = expand(campaign, imported)

    submission = Submission(campaign, purpose, runs_seen=endings.runs)
    if method == "tune":
        counted = ended.tests
        if pending and earlier and earlier.model_dump() == campaign.model_dump():
            submission.tests = [each.test for each in pending.queued]
            submission.give_up_on = {each.test.id: each.give_up_on for each in pending.queued}
    elif method == "adaptive":
        counted = [each for each in ended.tests if _lies_in(campaign, each.test)]
        if not (store and campaign.meets_goal(load_error(store, campaign.name))):
            planned = (
                [each.test for each in pending.queued if _lies_in(campaign, each.test)] if pending else []
            )
            submission.tests, submission.stand_ins = _adaptive_queue(campaign, tests, planned, counted, ended)
    else:
        names = {test.name for test in tests} if ended.tests else set()
        counted = [each for each in ended.tests if each.test.name in names]
        submission.tests = ended.missing(tests) if ended.taken else tests

    in_store = [each for each in counted if each.id in stored.taken]
    submission.done = [each.id for each in in_store if each.failure is None]
    submission.failed = {each.id: each.failure for each in in_store if each.failure is not None}
    submission.busy_sec = sum(each.seconds for each in in_store)
    if store:
        counted_ids = {each.id for each in counted}
        submission.forget = {key: token for key, token in endings.tokens.items() if key not in counted_ids}
    return submission, len(tests)


def _with_unstored(campaign: Campaign, stored: EndedTests, endings: Endings) -> EndedTests:
    """A run that is only on its worker's disk does not count, since that disk may be lost. It is offered again."""
    arriving = {
        test_id: each.test
        for test_id, each in endings.unstored.items()
        if each.in_redis and test_id not in stored.taken
    }
    tests = [
        EndedTest(test_id, campaign.namer.test(*test[1:4]), None, 0, False)
        for test_id, test in arriving.items()
    ]
    return stored._replace(tests=[*stored.tests, *tests], taken=stored.taken | arriving.keys())


def _refuse_another_testbed(
    campaign: Campaign, earlier: Campaign | None, endings: Endings, stored: EndedTests
) -> None:
    testbeds = set(stored.testbeds)
    if earlier and any(token != REFUSED for token in endings.tokens.values()):
        testbeds.add(earlier.testbed)
    if others := sorted(testbeds - {campaign.testbed}):
        raise InputError(
            f"{campaign.name} already has results with testbed {others[0]}, which do not count for "
            f"{campaign.testbed}; give this campaign another name, as with --name"
        )


def _lies_in(campaign: Campaign, test: Test) -> bool:
    values = {name: value for name, value in test.configuration.items() if name != BASE_PROFILE.name}
    if values.get("workload") not in campaign.workloads or not campaign.space.holds(values):
        return False
    return campaign.test_of(values).name == test.name


def _adaptive_queue(
    campaign: Campaign,
    stand_ins: Sequence[Test],
    planned: Sequence[Test],
    counted: Sequence[EndedTest],
    ended: EndedTests,
) -> tuple[list[Test], int]:
    """What is left of the budget: unfinished repeats, the planner's choices, then stand-ins; and how many those are."""
    begun = {test.name: test for test in (*(each.test for each in counted), *planned)}
    chosen = ended.missing(each for test in begun.values() for each in repeated(test, campaign.repeats))
    others = ended.with_free_ids(test for test in stand_ins if test.name not in begun)
    tests = [*chosen, *others][: max(0, len(stand_ins) - len(counted))]
    ahead = len(chosen) if counted else max(len(chosen), batch_size(campaign) * campaign.repeats)
    return tests, max(0, len(tests) - ahead)

"""Tests that join a campaign while it runs: its planner's, and urgent ones.

Each is queued under the lowest repeat number that is free in the ledger and not among the ids `taken` in the store.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ddsq.queue.ledger.connection import Operations
from ddsq.queue.ledger.descriptions import QueuedTest, describe, read_description
from ddsq.spec.tests import Test


class Pending(NamedTuple):
    """What a plan starts from, besides the store."""

    queued: list[QueuedTest]  #: in order, the running one included and stand-ins left out
    unstored: list[Test]
    stand_ins: int
    changes: int  #: counts the results and failures that have been stored
    revision: int  #: a plan is ignored if the campaign was submitted or planned again since


class PlanOperations(Operations):
    def pending(self, name: str) -> Pending:
        """Read this before the store, so that no test is in neither."""
        reply = self._run("pending", name=name)
        queued = [read_description(test_id, text, reply["columns"]) for test_id, text in reply["queued"]]
        unstored = [read_description(*each).test for each in reply["unstored"].items()]
        return Pending(queued, unstored, reply["stand_ins"], reply["changes"], reply["revision"])

    def replace_stand_ins(
        self,
        name: str,
        basis: Pending,
        tests: Sequence[QueuedTest] = (),
        taken: Collection[str] = (),
        error: float | None = None,
        goal_met: bool = False,
    ) -> None:
        """An adaptive plan's tests take the places of the last stand-ins, so the budget stays as it was."""
        basis_of_plan = {"changes": basis.changes, "revision": basis.revision}
        added = _encoded(tests, taken)
        self._run(
            "replace_stand_ins", name=name, tests=added, error=error, goal_met=goal_met, **basis_of_plan
        )

    def append(
        self,
        name: str,
        basis: Pending,
        tests: Sequence[QueuedTest],
        taken: Collection[str],
        note: str,
        finished: bool,
    ) -> None:
        """A tuning plan's tests join the end of the queue. One that has `finished` empties it instead."""
        basis_of_plan = {"changes": basis.changes, "revision": basis.revision}
        added = _encoded(tests, taken)
        self._run("append_planned", name=name, tests=added, note=note, finished=finished, **basis_of_plan)

    def halt(self, name: str, reason: str) -> None:
        """Stop a campaign that cannot go on, until it is resumed or submitted again."""
        self._run("halt", name=name, reason=reason)

    def add_urgent(self, name: str, tests: Sequence[QueuedTest], taken: Collection[str]) -> list[str]:
        """Queue these ahead of every campaign, even if their own is paused. Returns their ids."""
        return list(self._run("add_urgent", name=name, tests=_encoded(tests, taken)))

    def count_awaited(self, name: str, ids: Sequence[str]) -> int:
        """How many of these tests are still queued, running or on their way to the store."""
        return int(self._run("count_awaited", name=name, tests=ids))


def _encoded(tests: Sequence[QueuedTest], taken: Collection[str]) -> list[dict[str, object]]:
    repeats: dict[str, list[int]] = {each.test.name: [] for each in tests}
    for test_id in taken:
        name, _, repeat = test_id.rpartition(".")
        if name in repeats and repeat.isdecimal():
            repeats[name].append(int(repeat))
    return [
        {"name": each.test.name, "description": describe(*each).decode(), "taken": repeats[each.test.name]}
        for each in tests
    ]

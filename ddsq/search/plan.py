"""What a planner hands to the queue."""

from typing import NamedTuple

from ddsq.spec.tests import Test


class PlannedTest(NamedTuple):
    test: Test  #: the queue gives it a free repeat number
    give_up_on: tuple[str, ...] = ()  #: requirements; the test may end once one can no longer be met


class Plan(NamedTuple):
    tests: list[PlannedTest]  #: most useful first
    finished: bool = False  #: a tune has its answer
    error: float | None = None  #: of an adaptive campaign: the cross-validated log error so far
    note: str = ""  #: for people: what the planner is doing

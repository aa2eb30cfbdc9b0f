"""Keeps each campaign's results at hand while a page shows them, and reads them off the event loop.

Nothing is read, and pandas is not imported, until somebody looks: Flower may share its machine with the tests.
"""

import asyncio
import functools
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ddsq.errors import DdsqError
from ddsq.queue.ledger import Ledger
from ddsq.queue.page.choices import ViewRequest
from ddsq.queue.shared_store import deployment_store, registered_identity
from ddsq.queue.status import State, Status, unknown_campaign
from ddsq.store.parts import list_parts
from ddsq.store.store import Store, configured_store

if TYPE_CHECKING:
    from ddsq.queue.page.results import CampaignResults, ResultsReader
    from ddsq.queue.page.views import ResultsView

MOST_FOLLOWED, ORDERING_PATIENCE_SEC = 8, 0.5
#: After working out a view of a running campaign, wait this many times as long before doing so again.
REST_FACTOR, LONGEST_REST_SEC = 10, 20
T = TypeVar("T")
log = logging.getLogger(__name__)


class Glance(NamedTuple):
    view: "ResultsView | None" = None
    trouble: str = ""  #: why it is missing or old
    reading: bool = False  #: the store has not answered yet
    rest_until: float = 0


class Follower:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        #: One thread, which is the readers' lock. A store that hangs then holds up no status.
        self._thread = ThreadPoolExecutor(1)
        self._reader = functools.lru_cache(MOST_FOLLOWED)(_new_reader)
        self._store = functools.lru_cache(1)(lambda _: deployment_store(ledger, configured_store()))
        self._glances: dict[tuple[str, ViewRequest], Glance] = {}
        self._pending: dict[tuple[str, ViewRequest], asyncio.Future[Glance]] = {}
        self._last_result: dict[str, tuple[tuple[int, int], int]] = {}
        self._under_way_ns: dict[str, int] = {}  #: when each was last seen so

    @property
    def store(self) -> Store:
        """It asks Redis, since the deployment's first CPU worker may start after Flower."""
        return self._store(registered_identity(self.ledger))

    def run(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._thread, work)

    def stop(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def results(self, status: Status) -> "CampaignResults | None":
        """As they are now. Call it through `run`."""
        campaign = self.ledger.campaigns.load(status.name)
        if not campaign:
            raise unknown_campaign(status.name, [])
        return self._reader(status.name).read(self.store, campaign, status)

    def last_result_ns(self, status: Status) -> int:
        """About when its newest result was stored, as far as `latest_first` has found."""
        return self._last_result.get(status.name, ((0, 0), 0))[1]

    async def latest_first(self, statuses: list[Status]) -> list[Status]:
        """Those under way, and then the others. One that has just ended stays at the top, even with no result."""
        await self._note_last_results(statuses)
        idle = (State.STOPPED, State.PAUSED)
        under_way = [each for each in statuses if not each.is_over and each.state not in idle]
        self._under_way_ns |= {each.name: time.time_ns() for each in under_way}
        ended = [each for each in statuses if each.is_over or each.state in idle]
        under_way.sort(key=lambda each: (each.state is State.QUEUED, each.name))
        ended.sort(key=lambda each: -max(self.last_result_ns(each), self._under_way_ns.get(each.name, 0)))
        return under_way + ended

    async def _note_last_results(self, statuses: list[Status]) -> None:
        def note() -> None:
            for status in changed:
                parts = []
                with suppress(DdsqError):  # its card says what is wrong
                    parts = list_parts(self.store, status.name)
                newest = max((part.added_ns for part in parts), default=0)
                self._last_result[status.name] = (status.done, status.unstored), newest

        known = {name: counts for name, (counts, _) in self._last_result.copy().items()}
        if changed := [each for each in statuses if known.get(each.name) != (each.done, each.unstored)]:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.run(note), ORDERING_PATIENCE_SEC)

    async def glance(self, status: Status, request: ViewRequest, patience_sec: float, final: bool) -> Glance:
        """The newest view that can be had in time. A `final` one was begun after this call."""
        key = status.name, request
        known = self._glances.get(key, Glance(reading=True))
        if not (final or status.is_over) and time.monotonic() < known.rest_until:
            return known
        if final or key not in self._pending:
            self._pending[key] = self.run(lambda: self._look(status, request, known))
            self._pending[key].add_done_callback(functools.partial(self._remember, key))
        pending = self._pending[key]
        await asyncio.wait([pending], timeout=patience_sec)
        return pending.result() if pending.done() else known._replace(reading=True)

    def _look(self, status: Status, request: ViewRequest, known: Glance) -> Glance:
        from ddsq.queue.page.views import results_view

        started = time.thread_time()
        try:
            results = self.results(status)
            if not results or (known.view and known.view.results is results):
                return Glance(known.view if results else None)
            view = results_view(results, request)
        except Exception as error:  # whatever is wrong with the results, the page still shows every status
            if not isinstance(error, DdsqError) and str(error) != known.trouble:
                log.exception("cannot show the results of %s", status.name)
            return Glance(known.view, str(error))
        rest_sec = min(LONGEST_REST_SEC, REST_FACTOR * (time.thread_time() - started))
        return Glance(view, rest_until=time.monotonic() + rest_sec)

    def _remember(self, key: tuple[str, ViewRequest], done: "asyncio.Future[Glance]") -> None:
        if self._pending.get(key) is done:
            del self._pending[key]
        if not done.cancelled() and not done.exception():
            self._glances.pop(key, None)
            self._glances[key] = done.result()
            if len(self._glances) > MOST_FOLLOWED:
                del self._glances[next(iter(self._glances))]


def _new_reader(_: str) -> "ResultsReader":
    from ddsq.queue.page.results import ResultsReader

    return ResultsReader()

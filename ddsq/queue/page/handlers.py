"""The page's addresses. Every one is behind Flower's login."""

import asyncio
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from flower.views import BaseHandler
from tornado import web
from tornado.iostream import StreamClosedError

from ddsq.errors import DdsqError, InputError, QueueError
from ddsq.queue.page.choices import ViewRequest
from ddsq.queue.page.downloads import Downloads, as_one_file
from ddsq.queue.page.following import Follower, Glance
from ddsq.queue.page.viewers import Viewers
from ddsq.queue.page.wording import address, moment
from ddsq.queue.relay import RelayedStore
from ddsq.queue.status import State, Status, read_status, read_statuses, span
from ddsq.spec.units import counted

if TYPE_CHECKING:
    from ddsq.campaign.campaign import Campaign
    from ddsq.queue.page.results import CampaignResults
    from ddsq.spec.declarations import Configuration

#: The text of each file that gives an application a configuration's settings, by its name.
ProfileFiles = Callable[["Configuration", "Campaign"], Mapping[str, str]]
CAMPAIGNS_WITH_RESULTS, TESTS_ON_A_PAGE = 4, 50
#: How long a page waits for the store before it is sent with the results that it had.
PATIENCE_SEC = 3
_CHUNK_BYTES = 2**20


@dataclass
class CampaignPages:
    follower: Follower
    profile_files: ProfileFiles
    viewers: Viewers = field(default_factory=Viewers)
    downloads: Downloads = field(default_factory=Downloads)

    def routes(self) -> list[tuple[str, type, dict[str, Any]]]:
        handlers = {
            r"/campaigns/?": _Overview,
            r"/campaigns/([^/]+)/?": _Overview,
            r"/campaigns/([^/]+)/(report\.html|table\.csv)": _Download,
            r"/campaigns/([^/]+)/tests/([^/]+)": _TestPage,
            r"/campaigns/([^/]+)/tests/([^/]+)/profile": _ProfileDownload,
        }
        return [(pattern, handler, {"pages": self}) for pattern, handler in handlers.items()]


class _Handler(BaseHandler):
    def initialize(self, pages: CampaignPages) -> None:
        self.pages, self.follower = pages, pages.follower

    @web.authenticated
    async def get(self, *path: str) -> None:
        self.set_header("Cache-Control", "no-store")
        try:
            await self.answer(*path)
        except DdsqError as error:
            self.set_status(404 if isinstance(error, InputError) else 503)
            self.show("trouble.html", trouble=str(error))

    async def answer(self, *path: Any) -> None:
        raise NotImplementedError

    def show(self, template: str, **values: Any) -> None:
        self.render(f"ddsq/{template}", address=address, span=span, moment=moment, counted=counted, **values)

    def status_of(self, name: str) -> Status:
        if name not in self.follower.ledger.campaigns.names():
            raise InputError(f"there is no campaign named {name}")
        return read_status(self.follower.ledger, name)

    async def results_of(self, name: str) -> "CampaignResults":
        results = await self.follower.run(lambda: self.follower.results(self.status_of(name)))
        if not results:
            raise InputError(f"no test of {name} has ended yet")
        return results


class _Overview(_Handler):
    """Every campaign, or one with all its tests. The page asks for itself again to stay up to date."""

    async def answer(self, name: str = "") -> None:
        viewers, viewer = self.pages.viewers, self.request.headers.get("X-Viewer") or uuid.uuid4().hex
        closing, request, trouble = viewers.closing, self._request() if name else ViewRequest(), ""
        is_browser = "X-Viewer" in self.request.headers or "text/html" in self.request.headers.get(
            "Accept", ""
        )
        if is_browser:
            viewers.hear(viewer)
        try:
            statuses = await asyncio.to_thread(self._statuses, name, closing)
        except QueueError as error:
            statuses, trouble = [], str(error)
        statuses = await self.follower.latest_first(statuses)
        glances = await self._glances(statuses, request, closing)
        self.show(
            "campaigns.html",
            only=name,
            statuses=statuses,
            glances=glances,
            chosen=request,
            trouble=trouble,
            closing=closing,
            viewer=viewer,
        )
        if closing:
            viewers.forget(viewer)
        elif is_browser:
            viewers.hear(viewer)

    def _request(self) -> ViewRequest:
        x, y, find, outcome, page = (
            self.get_argument(key, "", escape=False) for key in ("x", "y", "find", "outcome", "page")
        )
        return ViewRequest(x, y, find, outcome, int(page[:9]) if page.isdecimal() else 1, TESTS_ON_A_PAGE)

    def _statuses(self, name: str, closing: bool) -> list[Status]:
        statuses = [self.status_of(name)] if name else read_statuses(self.follower.ledger)
        return list(map(self._settled, statuses)) if closing else statuses

    def _settled(self, status: Status) -> Status:
        """After Ctrl-C, the worker is breaking its test off just as Flower ends."""
        facts = self.follower.ledger.progress.snapshot(status.name) if status.current else None
        if not facts or not facts.unattended:
            return status
        return replace(
            status, current=None, state=State.STOPPED if status.state is State.RUNNING else status.state
        )

    async def _glances(
        self, statuses: list[Status], request: ViewRequest, closing: bool
    ) -> dict[str, Glance]:
        """Of the first few that have results. An edited campaign may, although none of its tests has ended."""
        follower = self.follower
        with_results = [
            each for each in statuses if each.done or each.failed or follower.last_result_ns(each)
        ]
        shown = with_results[:CAMPAIGNS_WITH_RESULTS]
        glances = await asyncio.gather(
            *(follower.glance(each, request, PATIENCE_SEC, closing) for each in shown)
        )
        return {status.name: glance for status, glance in zip(shown, glances, strict=True)}


class _TestPage(_Handler):
    async def answer(self, name: str, test: str) -> None:
        results = await self.results_of(name)
        from ddsq.queue.page.views import one_test

        found = await self.follower.run(lambda: one_test(self.follower.store, results, test))
        self.show("test.html", campaign=name, test=found)


class _Download(_Handler):
    async def answer(self, name: str, file: str) -> None:
        results = await self.results_of(name)
        relayed = isinstance(await asyncio.to_thread(lambda: self.follower.store), RelayedStore)
        path = await self.pages.downloads.make(name, file, results, relayed)
        if path.suffix == ".csv":
            self.set_header("Content-Type", "text/csv; charset=utf-8")
            self.set_header("Content-Disposition", f'attachment; filename="{name}.csv"')
        with path.open("rb") as content, suppress(StreamClosedError):
            while chunk := content.read(_CHUNK_BYTES):
                self.write(chunk)
                await self.flush()


class _ProfileDownload(_Handler):
    async def answer(self, name: str, test: str) -> None:
        results = await self.results_of(name)
        from ddsq.queue.page.views import configuration_of

        files = await self.follower.run(
            lambda: self.pages.profile_files(configuration_of(results, test), results.campaign)
        )
        file, content = as_one_file(name, files)
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Disposition", f'attachment; filename="{file}"')
        self.write(content)

"""Flower, behind a login wherever it is published, with a Campaigns page that the ledger feeds."""

import ipaddress
import logging
import os
from contextlib import suppress
from importlib import resources
from typing import Any

from flower import urls
from flower.app import Flower
from flower.options import options
from flower.views import BaseHandler
from flower.views.monitor import Metrics
from tornado import template, web
from tornado.ioloop import IOLoop

from ddsq.errors import QueueError
from ddsq.queue.ledger import Ledger, RedisAwayError
from ddsq.queue.status import read_statuses, span
from ddsq.queue.worker import celery_app

PAGE = "campaigns.html"
_TAB = """<li class="nav-item"><a class="nav-link{% if active_tab == 'campaigns' %} active{% end %}"
  href="/campaigns">Campaigns</a></li>"""
_WRAP_RESULTS = """<style>#tasks-table td:nth-child(3), #tasks-table td:nth-child(3) * {
  white-space: normal !important; overflow-wrap: anywhere }</style>"""
_TABS = '<ul class="app-nav navbar-nav">'


class _Templates(template.Loader):
    """Flower's templates, plus our page and its tab."""

    def _create_template(self, name: str) -> template.Template:
        folder: Any = (
            resources.files("ddsq.queue") if name == PAGE else resources.files("flower") / "templates"
        )
        source = (folder / name).read_text("utf-8")
        return template.Template(source.replace(_TABS, _WRAP_RESULTS + _TABS + _TAB), name=name, loader=self)


class _Campaigns(BaseHandler):
    def initialize(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @web.authenticated
    async def get(self) -> None:
        try:
            statuses, trouble = await IOLoop.current().run_in_executor(None, read_statuses, self.ledger), ""
        except RedisAwayError as error:
            statuses, trouble = [], str(error)
        statuses.sort(key=lambda status: (status.is_over, not status.current))
        self.render(PAGE, statuses=statuses, trouble=trouble, span=span)


class _PrivateMetrics(Metrics):
    """Flower leaves its own open."""

    @web.authenticated
    async def get(self) -> None:
        await super().get()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def serve_flower(ledger: Ledger, address: str, port: int) -> None:
    """Until SIGTERM or Ctrl-C. `DDSQ_FLOWER_LOGIN` holds `user:password`."""
    login = os.environ.get("DDSQ_FLOWER_LOGIN", "")
    if not all(login.partition(":")) and (login or not _is_loopback(address)):
        raise QueueError(
            f"Flower needs a login to listen on {address!r}: set DDSQ_FLOWER_LOGIN to user:password"
        )
    options.address, options.port, options.basic_auth = address, port, [login] if login else []
    options.read_only = True  # campaigns are steered through the ledger
    options.max_tasks, options.purge_offline_workers = 10_000, 600
    options.tasks_columns = "name,state,result,started,runtime,worker"
    urls.handlers[:0] = [(r"/campaigns", _Campaigns, {"ledger": ledger}), (r"/metrics", _PrivateMetrics)]
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    loader = _Templates(urls.settings["template_path"])
    flower = Flower(capp=celery_app(ledger.url), options=options, template_loader=loader, **urls.settings)
    try:
        flower.start_http_server()
    except OSError as error:
        raise QueueError(f"Flower cannot listen on {address}:{port}: {error.strerror}") from None
    print(f"Flower: http://{address}:{port}/campaigns", flush=True)
    with suppress(KeyboardInterrupt):
        flower.start()

"""Flower, behind a login wherever it is published, with a Campaigns page that the ledger feeds."""

import logging
from contextlib import suppress
from importlib import resources
from typing import Any

from flower import urls
from flower.app import Flower
from flower.options import options
from flower.views import BaseHandler
from flower.views.monitor import Metrics
from tornado import template, web
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop

from ddsq.errors import QueueError
from ddsq.queue.flower_socket import Listener
from ddsq.queue.ledger import Ledger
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
        except QueueError as error:
            statuses, trouble = [], str(error)
        statuses.sort(key=lambda status: (status.is_over, not status.current))
        self.render(PAGE, statuses=statuses, trouble=trouble, span=span)


class _PrivateMetrics(Metrics):
    """Flower leaves its own open."""

    @web.authenticated
    async def get(self) -> None:
        await super().get()


def serve_flower(ledger: Ledger, listener: Listener) -> None:
    """Until SIGTERM or Ctrl-C."""
    options.address, options.port = listener.address, listener.port
    options.basic_auth = [listener.login] if listener.login else []
    options.read_only = True  # campaigns are steered through the ledger
    options.max_tasks, options.purge_offline_workers = 10_000, 600
    options.tasks_columns = "name,state,result,started,runtime,worker"
    urls.handlers[:0] = [(r"/campaigns", _Campaigns, {"ledger": ledger}), (r"/metrics", _PrivateMetrics)]
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    logging.getLogger("tornado.general").setLevel(logging.ERROR)  # it warns of every failed TLS handshake
    loader = _Templates(urls.settings["template_path"])
    flower = Flower(capp=celery_app(ledger.url), options=options, template_loader=loader, **urls.settings)
    HTTPServer(flower, ssl_options=listener.tls).add_sockets(listener.sockets)
    print(f"Flower: {listener.url}/campaigns", flush=True)
    with suppress(KeyboardInterrupt):
        flower.start()
    flower.executor.shutdown(cancel_futures=True)  # its threads would wait for ever once Redis has gone

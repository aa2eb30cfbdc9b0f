"""Flower, behind a login wherever it is published, with a Campaigns page that the ledger feeds."""

import asyncio
import logging
import signal
from importlib import resources

from flower import urls
from flower.app import Flower
from flower.options import options
from flower.views.monitor import Metrics
from tornado import template, web
from tornado.httpserver import HTTPServer

from ddsq.queue.flower_socket import Listener
from ddsq.queue.ledger import Ledger
from ddsq.queue.page.following import Follower
from ddsq.queue.page.handlers import CampaignPages, ProfileFiles
from ddsq.queue.worker import celery_app

_OURS = "ddsq/"
_TAB = """<li class="nav-item"><a class="nav-link{% if active_tab == 'campaigns' %} active{% end %}"
  href="/campaigns">Campaigns</a></li>"""
_WRAP_RESULTS = """<style>#tasks-table td:nth-child(3), #tasks-table td:nth-child(3) * {
  white-space: normal !important; overflow-wrap: anywhere }</style>"""
_TABS = '<ul class="app-nav navbar-nav">'


class _Templates(template.Loader):
    """Flower's templates, plus our page and its tab."""

    def _create_template(self, name: str) -> template.Template:
        if name.startswith(_OURS):
            file = resources.files("ddsq.queue.page") / "templates" / name.removeprefix(_OURS)
        else:
            file = resources.files("flower") / "templates" / name
        source = file.read_text("utf-8")
        return template.Template(source.replace(_TABS, _WRAP_RESULTS + _TABS + _TAB), name=name, loader=self)


class _PrivateMetrics(Metrics):
    """Flower leaves its own open."""

    @web.authenticated
    async def get(self) -> None:
        await super().get()


def serve_flower(ledger: Ledger, listener: Listener, profile_files: ProfileFiles) -> None:
    """Until SIGTERM or Ctrl-C, and then until the pages that are open have their last state."""
    options.address, options.port = listener.address, listener.port
    options.basic_auth = [listener.login] if listener.login else []
    options.read_only = True  # campaigns are steered through the ledger
    options.max_tasks, options.purge_offline_workers = 10_000, 600
    options.tasks_columns = "name,state,result,started,runtime,worker"
    pages = CampaignPages(Follower(ledger), profile_files)
    urls.handlers[:0] = [*pages.routes(), (r"/metrics", _PrivateMetrics)]
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    logging.getLogger("tornado.general").setLevel(logging.ERROR)  # it warns of every failed TLS handshake
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # and whenever no worker is running
    loader = _Templates(urls.settings["template_path"])
    flower = Flower(capp=celery_app(ledger.url), options=options, template_loader=loader, **urls.settings)
    HTTPServer(flower, ssl_options=listener.tls).add_sockets(listener.sockets)
    loop = flower.io_loop.asyncio_loop
    asked_to_end = asyncio.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(ending, asked_to_end.set)

    async def end() -> None:
        await asked_to_end.wait()
        await pages.viewers.see_off()
        loop.stop()

    flower.io_loop.add_callback(end)
    print(f"Flower: {listener.url}/campaigns", flush=True)
    try:
        flower.start()
    finally:
        logging.getLogger("flower.events").disabled = True  # the local stack's Redis is about to end too
        pages.downloads.stop()
        pages.follower.stop()
    flower.executor.shutdown(cancel_futures=True)  # its threads would wait for ever once Redis has gone

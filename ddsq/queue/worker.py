"""Celery, set up so that a message only ever means "take the next job from the ledger".

Messages are acknowledged early and never held back, so Celery cannot repeat a long task. If one is lost, the
worker's reconciler sends another.
"""

import logging
import os
import socket
import ssl
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from multiprocessing.sharedctypes import RawValue
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from celery import Celery, signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from kombu.exceptions import OperationalError

from ddsq.errors import QueueError
from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import RENEWAL_SEC, SOCKET_TIMEOUT_SEC, RedisAwayError
from ddsq.queue.upgrade import await_upgrade, upgrade_ledger

RECONCILE_SEC = 0.25
#: Shows a line of text as the running task's result in Flower.
Show = Callable[[str], None]
log = logging.getLogger(__name__)


class TaskFailedError(Exception):
    """The work was dealt with, but did not succeed. Flower shows its task as a failure, with this text."""


class _PromptConsumer(Consumer):
    """Celery's own backs off to half a minute between tries."""

    def ensure_connected(self, conn: Any) -> Any:
        self.first_connection_attempt = False
        return conn.ensure_connection(callback=maybe_shutdown, interval_start=0.5, interval_step=0)


def celery_app(url: str) -> Celery:
    parts = urlsplit(url)
    app = Celery("ddsq", broker=parts._replace(query="").geturl(), set_as_current=False)
    if parts.scheme == "rediss":  # Celery's own default is to trust any certificate
        options = {key: value for key, value in parse_qsl(parts.query) if key.startswith("ssl_")}
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, **options}
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_publish_retry=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_channel_error_retry=True,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "socket_timeout": SOCKET_TIMEOUT_SEC,
            "socket_connect_timeout": 3,
            "socket_keepalive": True,
        },
    )
    return app


class Worker:
    """Serves one queue. A role says how much work is due, and does one piece of it at a time."""

    task_name: str

    def __init__(self, ledger: Ledger, queue: str, processes: int = 1) -> None:
        self.ledger, self.queue, self.processes = ledger, queue, processes
        self.name = f"{queue}-{os.getpid()}@{socket.gethostname()}"
        self.app = celery_app(ledger.url)
        self._stopping = RawValue("b", 0)  # shared with the pool's processes

    def join(self) -> None:
        """Once Redis answers, before any work."""

    def leave(self) -> None:
        """After all work."""
        self.ledger.workers.leave(self.queue, self.name)

    def due(self) -> int:
        raise NotImplementedError

    def work(self, show: Show) -> str:
        """Runs in a pool process. Returns what came of it, for Flower, or raises TaskFailedError."""
        raise NotImplementedError

    def chores(self) -> list[AbstractContextManager[object]]:
        """What runs beside the work, in the main process."""
        return []

    def stopping(self) -> bool:
        return bool(self._stopping.value)

    def serve(self) -> None:
        """Until SIGTERM or Ctrl-C."""
        logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
        logging.getLogger("ddsq").setLevel(logging.INFO)
        logging.getLogger("celery.worker.consumer").setLevel(logging.CRITICAL)
        self.ledger.await_redis()
        await_upgrade(self.ledger)
        self.join()
        signals.setup_logging.connect(lambda **_: None, weak=False)
        signals.worker_shutting_down.connect(lambda **_: setattr(self._stopping, "value", 1), weak=False)
        warnings.simplefilter("ignore", SecurityWarning)  # it is about pickle, which is off

        @self.app.task(name=self.task_name, bind=True, shared=False, throws=(TaskFailedError,))
        def take_next(task: Any) -> str:
            return self._run_task(task)

        with ExitStack() as stack:

            def begin(**_: object) -> None:  # after the pool has forked, so that it inherits no thread's lock
                warnings.simplefilter("ignore", CPendingDeprecationWarning)  # about late acks, which are off
                stack.callback(self._leave)
                beats = (
                    heartbeat(lambda: self.ledger.workers.present(self.queue, self.name), RENEWAL_SEC),
                    heartbeat(lambda: upgrade_ledger(self.ledger), RENEWAL_SEC),  # an old command may submit
                    heartbeat(self._reconcile, 0),
                )
                for chore in (*beats, *self.chores()):
                    stack.enter_context(chore)
                log.info("serving queue %s of %s", self.queue, self.ledger.address)

            signals.worker_ready.connect(begin, weak=False)
            self.app.Worker(
                hostname=self.name,
                queues=[self.queue],
                pool="prefork",
                consumer_cls=_PromptConsumer,
                concurrency=self.processes,
                without_mingle=True,
                without_gossip=True,
                redirect_stdouts=False,
                quiet=True,
            ).start()

    def _run_task(self, task: Any) -> str:
        request_id, started = task.request.id, time.time()

        def show(text: str) -> None:
            # Flower ignores update_state, but shows a result that comes with a repeated task-started.
            with suppress(Exception), self.app.events.default_dispatcher(hostname=self.name) as events:
                events.send(
                    "task-started", uuid=request_id, name=self.task_name, result=text, timestamp=started
                )

        if self.stopping():
            return "the worker is stopping"
        try:
            return self.work(show)
        except (TaskFailedError, QueueError) as error:
            if type(error) is QueueError:  # the heartbeats tell of Redis being away
                log.warning("%s", error)
            show(str(error))
            raise TaskFailedError(str(error)) from None
        finally:
            with suppress(QueueError):
                self._wake()

    def _reconcile(self) -> None:
        self._wake()
        self.ledger.workers.await_work(self.queue, RECONCILE_SEC)

    def _wake(self) -> None:
        wanted = 0 if self.stopping() else min(self.due(), self.processes)
        if not wanted:
            return
        with self.ledger.reachable() as redis:
            waiting = redis.llen(self.queue)
        try:
            for _ in range(wanted - waiting):
                self.app.send_task(self.task_name, queue=self.queue)
        except OperationalError as error:
            raise RedisAwayError(f"cannot use Redis at {self.ledger.address}: {error}") from None

    def _leave(self) -> None:
        with suppress(QueueError):
            self.leave()

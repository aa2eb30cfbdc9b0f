"""The testbed worker: claims a test, runs it under the lease, and hands the run over."""

import logging
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import cached_property
from multiprocessing.sharedctypes import RawValue
from pathlib import Path

from ddsq.errors import DdsqError
from ddsq.files import try_lock
from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.lease import LOOK_SEC, Lease
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import RENEWAL_SEC, RedisAwayError
from ddsq.queue.ledger.leases import Claim, Outcome, Release
from ddsq.queue.ledger.runs import DeliveryStep, RunKey
from ddsq.queue.ledger.workers import testbed_queue
from ddsq.queue.notifications import notifying
from ddsq.queue.orders import CheckedOrder, check_order
from ddsq.queue.spool import Spool
from ddsq.queue.worker import Show, TaskFailedError, Worker
from ddsq.store.run import Run, pack_run
from ddsq.testbed.bench import Attempt, Bench
from ddsq.testbed.errors import AbortedError, DisturbedError
from ddsq.testbed.file import Testbed
from ddsq.workloads.base import ImpossibleTestError
from ddsq.workloads.registry import built_in_workloads

#: A test under which the testbed breaks down this often is the cause, and would block its campaign for ever.
MOST_INTERRUPTIONS = 8
#: With less room than this on the worker's disk, a run's output is held in memory.
LEAST_FREE_BYTES = 20_000_000
IN_MEMORY = "/dev/shm"
log = logging.getLogger(__name__)


class TestbedWorker(Worker):
    task_name = "ddsq.run_test"

    def __init__(self, ledger: Ledger, testbed: Testbed, folder: Path) -> None:
        super().__init__(ledger, testbed_queue(testbed.name))
        self.testbed, self.workloads = testbed, testbed.workloads()
        self.spool = Spool(folder / "spool" / testbed.name, ledger)
        self._deliver_at = RawValue("d", 0)  # the pool's process brings it forward when it adds a run

    @cached_property
    def bench(self) -> Bench:
        return Bench(self.testbed)

    def join(self) -> None:
        own = {
            name: each.declarations
            for name, each in self.workloads.items()
            if name not in built_in_workloads()
        }
        self.ledger.workers.declare(self.testbed.name, own)

    def due(self) -> int:
        return int(self.ledger.leases.has_test(self.testbed.name))

    def chores(self) -> list[AbstractContextManager[object]]:
        declaring = heartbeat(self.join, RENEWAL_SEC)  # again and again, should Redis be wiped
        return [declaring, heartbeat(self._deliver, LOOK_SEC), notifying(self.ledger, self.testbed)]

    def leave(self) -> None:
        self.spool.offer_latest()  # which deletes those that the store has by now
        super().leave()

    def _deliver(self) -> None:
        if time.monotonic() > self._deliver_at.value:
            self._deliver_at.value = time.monotonic() + RENEWAL_SEC
            self.spool.deliver_all(self.stopping)

    def work(self, show: Show) -> str:
        claim = self.ledger.leases.claim(self.testbed.name, f"{time.time_ns():x}{secrets.token_hex(4)}")
        if not claim:
            return "nothing to do"
        title = f"{claim.campaign}, {claim.position} of {claim.total}: {claim.test}"
        lease = Lease(
            self.ledger, claim, self.bench.health, self.stopping, lambda phase: show(f"{title}, {phase}")
        )
        try:
            with heartbeat(lease.keep, LOOK_SEC):
                release = self._attempt(claim, lease)
        except AbortedError as error:
            release = Release(Outcome.STOPPED, str(error))
        except ImpossibleTestError as error:
            release = Release(Outcome.CANNOT_RUN, str(error))
        except DisturbedError as error:
            release = Release(Outcome.INTERRUPTED, str(error))
        except DdsqError as error:
            release = Release(Outcome.TESTBED_FAULT, str(error))
        except Exception as error:  # it may be this test's alone, so it counts towards giving the test up
            log.error("unexpected trouble in %s", claim.test, exc_info=not isinstance(error, OSError))
            release = Release(Outcome.INTERRUPTED, str(error) or repr(error))
        lease.release(release)
        summary = f"{title}, {release.outcome}: {release.reason}".removesuffix(": ")
        log.info("%s", summary)
        if release.outcome is not Outcome.DONE:
            raise TaskFailedError(summary)
        return summary

    def _attempt(self, claim: Claim, lease: Lease) -> Release:
        checked = check_order(claim, self.workloads)
        with suppress(RedisAwayError):  # a run that an outage, a crash or a wipe kept from being offered
            self.spool.offer_latest(claim.test)
        lease.confirm()
        with self._machine_lock(lease), self._room_for_run() as spool:
            folder = spool.work_folder(claim.token)
            try:
                run = self._measure(claim, checked, lease, folder / "output")
                retried = bool(run.failure) and claim.attempt <= claim.retries and not _is_hopeless(claim)
                key = RunKey(claim.campaign, claim.test, claim.token, retried)
                pack_run(run, folder / "output", folder / "run.zip")
                spool.add(key, folder / "run.zip")
            finally:
                shutil.rmtree(folder, ignore_errors=True)
            self._hand_over(key, spool, lease)
        if not run.failure:
            return Release(Outcome.DONE)
        return Release(Outcome.FAILED if retried else Outcome.GIVEN_UP, run.failure, run.seconds)

    def _measure(self, claim: Claim, checked: CheckedOrder, lease: Lease, folder: Path) -> Run:
        order, workload, declarations = checked
        folder.mkdir()
        started_at, started = datetime.now(UTC), time.monotonic()
        if _is_hopeless(claim):
            failure = f"the testbed broke down in each of {claim.interruptions} runs: {claim.last_failure}"
            attempt = Attempt({}, "", failure)
        else:
            attempt = self.bench.measure(order, workload, claim.token, lease, folder)
        return Run(
            campaign=claim.campaign,
            test=claim.test,
            configuration=dict(order.test.configuration),
            duration_sec=order.test.duration_sec,
            latency_count=order.test.latency_count,
            declarations=declarations,
            reader=workload.name,
            attempt=claim.attempt,
            testbed=self.testbed.name,
            workload=workload.name,
            workload_version=attempt.workload_version,
            started_at=started_at.isoformat(timespec="milliseconds"),
            seconds=round(time.monotonic() - started, 3),
            environment=attempt.environment,
            failure=attempt.failure,
        )

    @contextmanager
    def _room_for_run(self) -> Iterator[Spool]:
        """The worker's spool or, if its disk is full, one in memory that lasts for this run."""
        with suppress(OSError):
            self.spool.folder.mkdir(parents=True, exist_ok=True)
        if (
            os.access(self.spool.folder, os.W_OK)
            and shutil.disk_usage(self.spool.folder).free > LEAST_FREE_BYTES
        ):
            yield self.spool
        else:
            with tempfile.TemporaryDirectory(prefix="ddsq-", dir=IN_MEMORY) as folder:
                yield Spool(Path(folder), self.ledger)

    def _hand_over(self, key: RunKey, spool: Spool, lease: Lease) -> None:
        """A run on the disk is only offered, and uploaded beside the next test. One in memory must be stored."""
        if spool is self.spool:
            with suppress(RedisAwayError):
                spool.offer(key)
            self._deliver_at.value = 0
            return
        lease.phase(f"holding a run in memory: no room in {self.spool.folder}")
        while not self.stopping():
            with suppress(RedisAwayError):
                if spool.deliver(key, self.stopping) is DeliveryStep.DROP:
                    return
            time.sleep(0.2)

    def _machine_lock(self, lease: Lease) -> AbstractContextManager[object]:
        """Keeps out this machine's other deployments and local testbeds, which the lease cannot see."""
        path, holder = self.testbed.lock_path, f"{self.ledger.address} {self.testbed.name}"
        while not (lock := try_lock(path)):
            if path.read_text() == holder:
                return nullcontext()  # a frozen worker of our own, which the endpoints will turn away
            lease.phase("waiting for another ddsq on this machine")
            lease.pause(0.1)
        with suppress(OSError):  # the disk may be full
            os.ftruncate(lock.fileno(), 0)
            os.write(lock.fileno(), holder.encode())
        return lock


def _is_hopeless(claim: Claim) -> bool:
    return claim.interruptions >= MOST_INTERRUPTIONS

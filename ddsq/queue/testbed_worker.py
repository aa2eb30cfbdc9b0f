"""The testbed worker: claims a test, runs it under the lease, and hands the run over."""

import logging
import os
import secrets
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from ddsq.errors import TestbedError
from ddsq.files import try_lock
from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.lease import LOOK_SEC, Lease
from ddsq.queue.ledger import RENEWAL_SEC, Ledger, RedisAwayError, testbed_queue
from ddsq.queue.news import announcing
from ddsq.queue.spool import Parcel, Spool
from ddsq.queue.terms import Terms
from ddsq.queue.worker import Show, Worker
from ddsq.spec.configuration import checked_name, parse_test
from ddsq.store.run import Run, pack_run
from ddsq.testbed.bench import Bench, Measurement, WentDownError
from ddsq.testbed.endpoint import AbortedError
from ddsq.testbed.file import Testbed
from ddsq.workloads.registry import WORKLOADS

#: A test under which an endpoint goes down this often is the cause, and would block its campaign for ever.
MOST_STRIKES = 8
log = logging.getLogger(__name__)


class TestbedWorker(Worker):
    task_name = "ddsq.run_test"

    def __init__(self, ledger: Ledger, testbed: Testbed, folder: Path) -> None:
        super().__init__(ledger, testbed_queue(testbed.name))
        self.testbed = testbed
        self.spool = Spool(folder / "spool" / testbed.name, ledger)

    @cached_property
    def bench(self) -> Bench:
        return Bench(self.testbed)

    def due(self) -> int:
        return int(self.ledger("has_test", testbed=self.testbed.name))

    def chores(self) -> list[AbstractContextManager[object]]:
        return [heartbeat(self.spool.deliver_all, RENEWAL_SEC), announcing(self.ledger, self.testbed)]

    def work(self, show: Show) -> str:
        token = f"{time.time_ns():x}{secrets.token_hex(4)}"
        claim = self.ledger("claim_test", testbed=self.testbed.name, token=token)
        if not claim:
            return "nothing to do"
        parcel = Parcel(checked_name(claim["campaign"]), parse_test(claim["test"]).id, token)
        title = f"{parcel.campaign}, {claim['position']} of {claim['total']}: {parcel.test}"
        held = {"testbed": self.testbed.name, **parcel._asdict()}
        lease = Lease(
            self.ledger, held, self.bench.health, self.stopping, lambda phase: show(f"{title}, {phase}")
        )
        outcome: dict[str, Any] = {}
        try:
            with heartbeat(lease.keep, LOOK_SEC):
                result, outcome = self._attempt(claim, parcel, lease)
        except AbortedError as error:
            result = f"stopped: {error}"
        except Exception as error:
            if not isinstance(error, TestbedError | OSError):
                log.exception("unexpected trouble in %s", parcel.test)
            result = f"testbed fault: {error}"
            outcome = {"fault": str(error) or repr(error), "strike": isinstance(error, WentDownError)}
        lease.release(**outcome)
        log.info("%s, %s", title, result)
        return f"{title}, {result}"

    def _attempt(self, claim: dict[str, Any], parcel: Parcel, lease: Lease) -> tuple[str, dict[str, Any]]:
        """What came of it, in words and for the ledger."""
        with suppress(RedisAwayError):  # a run that an outage, a crash or a wipe kept from being offered
            for earlier in self.spool.parcels(parcel.campaign, parcel.test):
                self.spool.deliver(earlier)
        lease.confirm()

        terms = Terms.model_validate_json(claim["terms"])
        test, workload = parse_test(parcel.test), WORKLOADS[terms.workload]
        hopeless = claim["strikes"] >= MOST_STRIKES
        with self._machine_lock(lease):
            started_at, started = datetime.now(UTC), time.monotonic()
            if hopeless:
                seen = Measurement(
                    {}, {}, "", f"an endpoint went down during each of {claim['strikes']} runs"
                )
            else:
                seen = self.bench.measure(test, workload, terms.shaping, parcel.token, lease)
            seconds = round(time.monotonic() - started, 3)
        if seen.failure and claim["attempt"] <= terms.retries and not hopeless:
            outcome = {"completed": True, "failure": seen.failure, "seconds": seconds}
            return f"failed, to be tried again: {seen.failure}", outcome
        run = Run(
            campaign=parcel.campaign,
            test=parcel.test,
            attempt=claim["attempt"],
            testbed=self.testbed.name,
            workload=terms.workload,
            workload_version=seen.workload_version,
            shaping=terms.shaping.label,
            started_at=started_at.isoformat(timespec="milliseconds"),
            seconds=seconds,
            environment=seen.environment,
            failure=seen.failure,
        )
        self._hand_over(parcel, pack_run(run, seen.files), lease)
        return f"given up: {seen.failure}" if seen.failure else "done", {"completed": not hopeless}

    def _hand_over(self, parcel: Parcel, packed: bytes, lease: Lease) -> None:
        """Returns once the run is on this disk and offered or, if the disk is full, once the store has it."""
        saved = False
        while True:
            try:
                if not saved:
                    self.spool.save(parcel, packed)
                    saved = True
            except OSError as error:
                lease.phase(f"holding a run in memory: {error.strerror} in {self.spool.folder}")
            with suppress(RedisAwayError):
                if self.spool.deliver(parcel, packed) == "drop" or saved:
                    return
            if self.stopping():
                return
            time.sleep(0.2)

    def _machine_lock(self, lease: Lease) -> AbstractContextManager[object]:
        """Keeps out this machine's other deployments, such as a second store's, which the lease cannot see."""
        path = self.testbed.lock_path
        while not (lock := try_lock(path)):
            if path.read_text() == self.ledger.address:
                return nullcontext()  # a frozen worker of our own, which the endpoints will turn away
            lease.phase("waiting for another ddsq on this machine")
            lease.pause(0.1)
        with suppress(OSError):  # the disk may be full
            os.ftruncate(lock.fileno(), 0)
            os.write(lock.fileno(), self.ledger.address.encode())
        return lock

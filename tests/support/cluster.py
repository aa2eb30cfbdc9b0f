"""A deployment of real processes, each of which a test can kill, freeze or start again."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from ddsq.campaign.file import Campaign
from ddsq.files import try_lock
from ddsq.queue.ledger import Ledger
from ddsq.queue.producer import enqueue
from ddsq.queue.stack import free_port, redis_server
from ddsq.queue.status import read_status
from ddsq.store.datasets import load_dataset
from ddsq.store.store import FolderStore
from tests.support.waiting import family, signal_family, until, working_in


def campaign_of(lengths, name="c", **settings):
    """Tests for the stand-in, told apart by their data lengths."""
    usual = {"testbed": "lab", "workload": "perftest", "duration_sec": 1}
    return Campaign(**{"name": name, "space": {"datalen_bytes": list(lengths)}, **usual, **settings})


class Cluster:
    def __init__(self, folder, lease_sec=3):
        self.folder, self.lease_sec = folder, lease_sec
        self.password, self.port = secrets.token_hex(12), free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.ledger, self.store = Ledger(self.url), FolderStore(folder / "store")
        self.processes, self.commands, self.prefix = {}, {}, []
        (folder / "redis").mkdir(parents=True)
        (folder / "redis/redis.conf").write_text(
            f"bind 127.0.0.1\nport {self.port}\nrequirepass {self.password}\ndir {folder / 'redis'}\n"
            'save ""\nappendonly yes\nappendfsync always\n'
        )
        self.start("redis", [redis_server(), folder / "redis/redis.conf"])
        self.await_redis()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        for name in self.processes:
            self.kill(name, whole_family=True)
            if kind:
                print(f"--- {name}\n{self.log(name)[-4000:]}")
        for process in working_in(self.folder):
            signal_family(process.pid, signal.SIGKILL)

    def await_redis(self):
        until(lambda: self.ledger.campaigns.names() is not None)

    def start(self, name, command=None, **env):
        """With no command, start it again as before."""
        if command:
            self.commands[name] = command, env
        command, env = self.commands[name]
        usual = {
            "DDSQ_REDIS_URL": self.url,
            "DDSQ_LEASE_SEC": self.lease_sec,
            "DDSQ_DATA": self.folder / "store",
            "TMPDIR": self.folder,  # a killed worker cannot clear up
        }
        env = {**os.environ, **{key: str(value) for key, value in {**usual, **env}.items()}}
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(command, env=env, stdout=log, stderr=log)

    def start_ddsq(self, name, *arguments, **env):
        self.start(name, [*self.prefix, sys.executable, "-m", "ddsq", *map(str, arguments)], **env)

    def start_cpu(self, name="cpu", **env):
        self.start_ddsq(name, "worker", "cpu", **env)

    def start_testbed(self, file, name="pi", **env):
        """As on a machine of its own: it shares no folder with the store or another worker."""
        home = self.folder / name
        self.start_ddsq(name, "worker", "testbed", file, **{"DDSQ_DATA": home, "XDG_CACHE_HOME": home, **env})

    def kill(self, name, whole_family=False):
        process = self.processes[name]
        if whole_family and process.poll() is None:
            signal_family(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()

    def freeze(self, name):
        signal_family(self.processes[name].pid, signal.SIGSTOP)

    def thaw(self, name):
        signal_family(self.processes[name].pid, signal.SIGCONT)

    def lease_holder(self, names):
        """Which of these testbed workers is running a test, going by the lock on its own machine."""

        def is_busy(name):
            lock = try_lock(self.folder / name / "ddsq/lab.lock")
            return not lock or lock.close()

        return until(lambda: next(filter(is_busy, names), None), poll=0.002)

    def resident_mb(self, name):
        """Of the worker and its pool process."""
        sizes = []
        for process in family(self.processes[name].pid):
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE:
                    sizes.append(process.memory_info().rss)
        return sum(sizes[:2]) / 1e6

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def submit(self, campaign):
        enqueue(self.ledger, self.store, campaign)

    def status(self, name="c"):
        return read_status(self.ledger, name)

    def await_phase(self, phase, name="c"):
        def reached():
            current = self.status(name).current
            return current and current.phase == phase and current

        return until(reached, poll=0.005)

    def await_stored(self, name="c", timeout=90):
        def stored():
            status = self.status(name)
            return not status.remaining and not status.unstored and status

        return until(stored, timeout, poll=0.1)

    def lengths_stored(self, name="c"):
        return sorted(load_dataset(self.store, name)["datalen_bytes"])

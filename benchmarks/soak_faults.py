"""The faults of `benchmarks.soak`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.support.waiting import until, working_in

WORKERS = ("pi", "second")


class Faults:
    """Each method strikes, and returns when the fault is over."""

    def __init__(self, lab, cluster, link, campaigns, draw):
        self._lab, self._cluster, self._link = lab, cluster, link
        self._campaigns, self._draw = campaigns, draw

    def _last(self, least_leases, most_leases):
        time.sleep(self._draw.uniform(least_leases, most_leases) * self._cluster.lease_sec)

    def _restart(self, name, least_leases=0.0, most_leases=0.0):
        self._cluster.kill(name)
        self._last(least_leases, most_leases)
        self._cluster.start(name)

    def _busy_worker(self):
        with suppress(AssertionError):  # the last test has ended
            return self._cluster.lease_holder(WORKERS)
        return WORKERS[0]

    def kill_testbed_worker(self):
        self._restart(self._busy_worker())

    def kill_cpu_worker(self):
        self._restart("cpu", 0, 0.2)

    def kill_redis(self):
        self._restart("redis")

    def redis_away(self):
        self._restart("redis", 1.2, 1.2)

    def wipe_redis(self):
        self._cluster.kill("redis")
        shutil.rmtree(self._cluster.folder / "redis/appendonlydir")
        self._cluster.start("redis")
        self._cluster.await_redis()
        for campaign in self._campaigns:
            self._cluster.submit(campaign)

    def slow_link_to_redis(self):
        self._link.mbps = 0.2
        self._last(0.5, 1)
        self._link.mbps = None

    def freeze_testbed_worker(self):
        name = self._busy_worker()
        self._cluster.freeze(name)
        self._last(0.5, 1.7)
        self._cluster.thaw(name)

    def crash_endpoint(self):
        self._draw.choice(self._lab.machines).crash()

    def silence_endpoint(self):
        machine = self._draw.choice(self._lab.machines)
        machine.fall_silent()
        self._last(0.15, 0.8)
        machine.reconnect()

    def endpoint_stays_off(self):
        """Until ddsq cycles its power."""
        machine = self._draw.choice(self._lab.machines)
        machine.switch_off()
        until(lambda: not (machine.folder / "off").exists())

    def repeated_link_flaps(self):
        machine = self._draw.choice(self._lab.machines)
        for _ in range(4):
            machine.flap()
            time.sleep(self._draw.uniform(0.2, 1))

    def login_banner(self):
        """It stays, with or without a line end, until the next takes its place."""
        ending = self._draw.choice(["", "\\n"])
        self._draw.choice(self._lab.machines).on_login(f"printf 'Authorised use only{ending}'")

    def second_submit_ends(self):
        """Two commands share a local stack, beside the deployment. The one that started it ends first."""
        folder = Path(tempfile.mkdtemp(dir=self._cluster.folder))
        env = {**os.environ, "DDSQ_DATA": str(folder), "XDG_CACHE_HOME": str(folder)}
        env.pop("DDSQ_REDIS_URL", None)
        commands = []
        for name, seconds in (("first", 1), ("second", 4)):
            file = folder / f"{name}.toml"
            file.write_text(f'name = "{name}"\nduration_sec = {seconds}\n[space]\nrate_hz = 100\n')
            command = [sys.executable, "-m", "ddsq", "submit", file]
            commands.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, bufsize=0))
            commands[-1].stdout.readline()
        for each in commands:
            assert b"finished: 1 done" in each.communicate()[0]
        assert "stopped" not in (folder / "stack/testbed.local.log").read_text()
        assert not working_in(folder)

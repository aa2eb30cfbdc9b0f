"""Brings an endpoint to a fresh boot, climbing from waiting to a reboot to a power cycle."""

import logging
import shlex
import subprocess
import time
from contextlib import suppress

from ddsq.errors import TestbedError
from ddsq.testbed.endpoint import Endpoint
from ddsq.testbed.errors import UnreachableError
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.base import ImpossibleTestError

POLL_SEC = 0.1
REFUSED_POLL_SEC = 2  # sshd locks out a source that fails to log in too often
POWER_CYCLE_TIMEOUT_SEC = 120
log = logging.getLogger(__name__)


def refuse_own_machine(endpoint: Endpoint) -> None:
    if endpoint.settings.reboot and endpoint.is_this_machine:
        raise ImpossibleTestError(
            f"{endpoint.name} is the machine that ddsq runs on, and is never rebooted; set reboot = false for it"
        )


def reach(endpoint: Endpoint, supervisor: Supervisor) -> bool:
    """Take the endpoint and stop our leftover processes. True if that took a power cycle."""
    try:
        _take_within_boot_time(endpoint, supervisor, old_boot_id=None)
    except UnreachableError as error:
        _cycle_power(endpoint, supervisor, error, old_boot_id=None)
        return True
    return False


def reboot(endpoint: Endpoint, supervisor: Supervisor) -> None:
    """Only a changed boot id counts as proof."""
    refuse_own_machine(endpoint)
    old_boot_id = endpoint.facts["boot_id"]
    # The command may take the connection down with it.
    with suppress(UnreachableError):
        script = f"sh -c {shlex.quote(endpoint.settings.reboot)} || [ $? -gt 128 ]"
        endpoint.run("reboot", script, remedy="see workers/endpoint/sudoers, or set `reboot`")
    try:
        _take_within_boot_time(endpoint, supervisor, old_boot_id)
    except UnreachableError as error:
        _cycle_power(endpoint, supervisor, error, old_boot_id)


def _take_within_boot_time(endpoint: Endpoint, supervisor: Supervisor, old_boot_id: str | None) -> None:
    timeout = endpoint.testbed.boot_timeout_sec
    deadline = time.monotonic() + timeout
    while True:
        try:
            if old_boot_id:
                endpoint.shell.close()  # a connection from before the reboot would only fall silent
                if endpoint.describe()["boot_id"] == old_boot_id:
                    raise UnreachableError(f"{endpoint.name} did not reboot within {timeout:g} s")
            return endpoint.take(supervisor.confirm)
        except UnreachableError:
            if time.monotonic() > deadline:
                raise
            supervisor.pause(POLL_SEC)
        except TestbedError:  # a host that is going down or coming up refuses logins
            if not old_boot_id or time.monotonic() > deadline:
                raise
            supervisor.pause(REFUSED_POLL_SEC)


def _cycle_power(
    endpoint: Endpoint, supervisor: Supervisor, cause: TestbedError, old_boot_id: str | None
) -> None:
    command = endpoint.settings.power_cycle
    if not command:
        raise cause
    supervisor.confirm()  # a plug cannot refuse a replaced worker, as an endpoint does
    log.warning("%s; cycling its power", cause)
    try:
        # Through stdin and with no output kept, since the command may hold a password.
        subprocess.run(
            ["sh"],
            input=command.get_secret_value().encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=POWER_CYCLE_TIMEOUT_SEC,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        how = f"with exit status {error.returncode}; run it by hand to see why"
        raise TestbedError(f"{cause}, and its power_cycle command failed {how}") from None
    except subprocess.TimeoutExpired:
        how = f"to end within {POWER_CYCLE_TIMEOUT_SEC} s"
        raise TestbedError(f"{cause}, and its power_cycle command failed {how}") from None
    _take_within_boot_time(endpoint, supervisor, old_boot_id)

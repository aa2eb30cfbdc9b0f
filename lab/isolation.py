"""Namespaces in which the lab is root, changes nothing on the host, and can leave nothing running."""

import os
import subprocess
from collections.abc import Sequence

#: When this ends, however it ends, the kernel ends every process in its PID namespace.
UNSHARE = (
    "setpriv",
    "--pdeathsig",
    "KILL",
    "unshare",
    "--mount",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
)
#: The shell is the namespace's first process, and so collects its orphans.
AFTER_MAPPING = 'echo >&$0; read _ || exit; "$@" </dev/null'


def run_isolated(command: Sequence[object], *, network: bool) -> int:
    """Returns the exit status. Without `network`, the command has no interface to the outside."""
    unshare = [*UNSHARE, *([] if network else ["--net"])]
    unshare += ["--user"] if os.geteuid() == 0 else ["--map-auto", "--map-root-user"]
    ready, tell = os.pipe()
    whole = [*unshare, "bash", "-c", AFTER_MAPPING, str(tell), *map(str, command)]
    with subprocess.Popen(whole, stdin=subprocess.PIPE, pass_fds=[tell]) as process, open(ready) as word:
        os.close(tell)
        if word.readline() and os.geteuid() == 0:  # root has no line in /etc/subuid, and needs none
            for ids in ("uid_map", "gid_map"):
                with open(f"/proc/{process.pid}/{ids}", "w") as file:
                    file.write("0 0 65536")
        try:
            process.communicate(b"\n")
        finally:
            process.kill()
    return process.returncode

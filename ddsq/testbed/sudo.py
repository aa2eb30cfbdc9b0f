"""Whether sudo would run a command with no password, found without running it.

`sudo -n -l COMMAND` cannot tell: once any rule needs no password, it also passes those that need one.
"""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ddsq.errors import TestbedError
from ddsq.testbed.endpoint import Endpoint


def check_sudo(endpoint: Endpoint, what: str, command: Sequence[str], remedy: str) -> None:
    """Raises TestbedError, in which `what` completes "cannot ..."."""
    refusal = f"sudo does not allow {' '.join(command)} without a password"
    script = (
        f'[ "$(id -u)" = 0 ] || {{ sudo -n -l {shlex.join(command)} && LC_ALL=C sudo -n -ll; }} 2>/dev/null ||\n'
        f"  {{ echo {shlex.quote(refusal)} >&2; exit 1; }}"
    )
    said = endpoint.run(what, script, owned=False, remedy=remedy).decode(errors="replace")
    in_full, _, listing = said.partition("\n")
    if said and asks_for_password(in_full, listing):
        raise TestbedError(f"{endpoint.name}: cannot {what}: {refusal}; {remedy}")


def asks_for_password(command: str, listing: str) -> bool:
    """`listing` is the output of `sudo -ll`, in which the last rule that matches decides."""
    defaults, *rules = re.split(r"(?m)^\S.* (?:entry|Role):.*$", listing)
    asks = by_default = "!authenticate" not in defaults
    for rule in rules:
        options, _, commands = rule.partition("Commands:")
        if any(_matches(command, line.strip()) for line in commands.splitlines()):
            stated = re.search(r"(!?)authenticate", options)
            asks = not stated[1] if stated else by_default
    return asks


def _matches(command: str, allowed: str) -> bool:
    """Programs are compared by name, since /sbin and /usr/sbin may be one folder."""
    program, _, arguments = command.partition(" ")
    their_program, _, their_arguments = re.sub(r"\\(.)", r"\1", allowed).partition(" ")
    if allowed == "ALL":
        return True
    if not fnmatchcase(program.rpartition("/")[2], their_program.rpartition("/")[2]):
        return False
    return fnmatchcase(arguments, "" if their_arguments == '""' else their_arguments or "*")

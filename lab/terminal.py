"""A shell that is typed into a line at a time, by a user who answers its questions."""

from collections.abc import Mapping
from pathlib import Path

import pexpect

from lab.cache import PASSWORD

PROMPT = r"<exit (\d+)>"
ANSWERS = {r"password( for pi)?: $": PASSWORD, r"\[Y/n\] $": "y", r"\[fingerprint\]\)\? $": "yes"}
PATIENCE_SEC = 3600


class Terminal:
    def __init__(self, command: list[str], log: Path, env: Mapping[str, str] | None = None) -> None:
        self._log = log
        self._shell = pexpect.spawn(
            command[0], command[1:], env=env, encoding="utf-8", timeout=PATIENCE_SEC, dimensions=(50, 200)
        )
        self._shell.logfile_read = log.open("a")
        self.run("PS1='<exit $?> '; set -o pipefail; bind 'set enable-bracketed-paste off'")

    def run(self, script: str) -> str:
        """What the lines print. Each must succeed."""
        return "".join(self.start(line).finish() for line in script.splitlines() if line.strip())

    def start(self, line: str) -> "Terminal":
        self._line = line
        self._shell.sendline(line)
        return self

    def finish(self) -> str:
        printed = ""
        while asked := self._shell.expect([PROMPT, *ANSWERS]):
            printed += self._shell.before
            self._shell.sendline(list(ANSWERS.values())[asked - 1])
        printed = (printed + self._shell.before).partition("\n")[2].replace("\r", "")
        status = int(self._shell.match[1])
        assert status == 0, f"`{self._line}` exited with {status}; see {self._log}\n{printed[-3000:]}"
        return printed

    def follow(self, line: str, until: str) -> None:
        """For a command that does not end: Ctrl-C, once it has printed this."""
        self.start(line)
        self._shell.expect(until)
        self._shell.sendintr()
        self._shell.expect(PROMPT)

    def close(self) -> None:
        self._shell.close(force=True)
        self._shell.logfile_read.close()

"""Tells a script's own output from whatever a login prints before and after it, such as a banner."""

import secrets

from ddsq.testbed.shell import Sink


def new_mark() -> str:
    return f"ddsq{secrets.token_hex(12)}"


def framed(script: str, mark: str) -> str:
    """`script`, printing `mark` on both streams before and after its own output."""
    print_mark = f"printf {mark}; printf {mark} >&2"
    # The braces make sh read all of it before it runs any, should the sender stall.
    return f"{{\n{print_mark}\n(\n{script}\n)\nstatus=$?\n{print_mark}\nexit $status\n}} </dev/null\n"


class Tail:
    """A sink that keeps only the end of what it is given."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.content = bytearray()

    def __call__(self, chunk: bytes) -> None:
        self.content += chunk
        del self.content[: -self.most_bytes]

    @property
    def last_line(self) -> str:
        lines = self.content.decode(errors="replace").strip().splitlines()
        return lines[-1].strip()[:500] if lines else ""


class Unframer:
    """A sink that passes on what lies between two marks."""

    def __init__(self, mark: str, inside: Sink) -> None:
        self.outside = Tail(1000)
        self.marks_seen = 0
        self._mark, self._inside, self._held = mark.encode(), inside, b""

    def __call__(self, chunk: bytes) -> None:
        *parts, rest = (self._held + chunk).split(self._mark)
        for part in parts:
            self._pass_on(part)
            self.marks_seen += 1
        # The end may be the start of a mark.
        self._held = rest[-len(self._mark) :]
        self._pass_on(rest[: -len(self._mark)])

    def finish(self) -> None:
        self._pass_on(self._held)
        self._held = b""

    def _pass_on(self, content: bytes) -> None:
        if self.marks_seen == 1:
            self._inside(content)
        else:
            self.outside(content)

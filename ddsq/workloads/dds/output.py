"""What one participant printed."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ddsq.errors import InputError
from ddsq.workloads.dds.participant.plan import TopicPlan


class Printout(NamedTuple):
    name: str
    rows: dict[
        str, list[list[int]]
    ]  #: by topic: the second, running totals, and perhaps latency's mean and worst
    result: dict[str, Any]  #: its last line

    def of(self, topic: TopicPlan) -> Any:
        """Its result for one topic."""
        return self.result["topics"][topic.name]


Outputs = Sequence[Printout]


def parse_output(name: str, printed: bytes) -> Printout:
    """Raises InputError unless it is whole."""
    try:
        *lines, result = json.loads(b"[" + b",".join(printed.splitlines()) + b"]")
    except ValueError:
        raise InputError(f"the output of {name} is empty or damaged") from None
    if not isinstance(result, dict):
        raise InputError(f"the output of {name} ends before its result")
    rows: dict[str, list[list[int]]] = {topic: [] for topic in result["topics"]}
    for line in lines:
        if isinstance(line, list):
            rows[line[0]].append(line[1:])
    return Printout(name, rows, result)


def log_lines(log: str) -> list[str]:
    """Without the colours and function names that Fast DDS adds."""
    return re.sub(r"\x1b\[[\d;]*m| -> Function .*", "", log).strip().splitlines()

"""One JSON line of a user's own program. The testbed worker reads these too, so it needs no numpy."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.workloads.excerpts import lines_of

#: The testbed worker parses no longer line, since that takes many times its size in memory.
LONGEST_SURVEYED_BYTES = 1_000_000
#: Beyond it, working out a standard deviation would overflow.
LARGEST_VALUE = 1e100


class Problem(NamedTuple):
    kind: str  #: completes "3 lines ..."
    spoils: Sequence[str] = ()  #: the metrics that lost a value to it


def parse_line(line: bytes, declarations: Declarations) -> tuple[dict[str, list[float]], list[Problem]]:
    """The usable values by metric, and what is wrong with the rest."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        # A line that was cut short by the end of the test is no loss. One that is garbled is.
        garbled = line.endswith(b"\n") and b"{" in line
        named = [each.name for each in declarations.metrics if garbled and f'"{each.name}"'.encode() in line]
        return {}, [Problem("with no JSON object", named)] if line.strip() else []
    values, problems = {}, []
    for key, given in record.items():
        metric = declarations.find_metric(key)
        if not metric:
            problems.append(Problem(f"with {key[:40]!r}, which is not a declared metric"))
        elif isinstance(given, list) and not metric.distribution:
            problems.append(Problem(f"with a list for {key}, which is not a distribution", [metric.name]))
        elif given is not None:
            samples = given if isinstance(given, list) else [given]
            usable = [each for each in samples if _is_usable(each, metric)]
            if usable:
                values[metric.name] = usable
            if len(usable) < len(samples):
                problems.append(
                    Problem(f"with a value for {key} that is no number within its bounds", [metric.name])
                )
    return values, problems


def _is_usable(value: object, metric: Metric) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < LARGEST_VALUE:
        return False
    low = -math.inf if metric.min is None else metric.min
    high = math.inf if metric.max is None or metric.summed else metric.max
    return low <= value <= high


def describe_line(name: str, number: int, line: bytes) -> str:
    return f"{name} line {number:,}: {line.decode(errors='replace').strip()[:80]!r}"


@dataclass
class Survey:
    measured: set[str] = field(default_factory=set)  #: the metrics that have a value
    first_problem: str = ""


def survey(paths: Sequence[Path], declarations: Declarations, thorough: bool) -> Survey:
    """What these outputs hold. Unless it is `thorough`, it ends at the first result."""
    found = Survey()
    for path in paths:
        for number, line in enumerate(lines_of(path, LONGEST_SURVEYED_BYTES), 1):
            if len(line) == LONGEST_SURVEYED_BYTES:
                found.measured.update(
                    each.name for each in declarations.metrics if f'"{each.name}"'.encode() in line
                )
            elif found.first_problem and b"{" not in line:
                continue
            else:
                values, problems = parse_line(line, declarations)
                found.measured.update(values)
                if problems and not found.first_problem:
                    found.first_problem = (
                        f"a line {problems[0].kind} ({describe_line(path.name, number, line)})"
                    )
            if found.measured and not thorough:
                return found
    return found

"""The results in the JSON lines that a user's own program printed."""

import io
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.tests import Test
from ddsq.spec.units import counted
from ddsq.workloads.base import Reader, Reading, Series
from ddsq.workloads.command.lines import describe_line, parse_line

MOST_NOTES = 10
_STDOUT = re.compile(r"(pub|sub)_\d+\.out")
#: One metric's values in the order printed, by the participant's file.
Printed = Mapping[str, Sequence[float]]


class JsonLinesReader(Reader):
    def read(self, test: Test, declarations: Declarations, files: Mapping[str, bytes]) -> Reading:
        reading = Reading({})
        printed = _parse(files, declarations, reading)
        if not printed:
            raise InputError("; ".join(["the program printed no result", *reading.notes[:1]]))
        counts = {metric.samples for metric in declarations.metrics}
        for metric in declarations.metrics:
            if metric.name in printed and not metric.distribution:
                reading.values[metric.name] = _combined(metric, printed[metric.name])
        for metric in declarations.metrics:
            if metric.distribution:
                _add_distribution(metric, printed[metric.name], printed[metric.delivery or ""], reading)
            if not printed[metric.name] and metric.name not in counts:
                reading.notes.append(f"no {metric.name} was printed")
        _note_silent_subscribers(files, printed, reading)
        return reading


def _parse(
    files: Mapping[str, bytes], declarations: Declarations, reading: Reading
) -> defaultdict[str, dict[str, "array[float]"]]:
    """The values by metric. What is wrong with any line goes into `reading`."""
    printed: defaultdict[str, dict[str, array[float]]] = defaultdict(dict)
    counts: Counter[str] = Counter()
    first: dict[str, str] = {}
    spoilt: set[str] = set()
    for name in filter(_STDOUT.fullmatch, sorted(files)):
        for number, line in enumerate(io.BytesIO(files[name]), 1):
            values, problems = parse_line(line, declarations)
            for metric, samples in values.items():
                printed[metric].setdefault(name, array("d")).extend(samples)
            for problem in problems:
                kind = (
                    problem.kind
                    if problem.kind in first or len(first) < MOST_NOTES
                    else "with other mistakes"
                )
                counts[kind] += 1
                if kind not in first:
                    first[kind] = describe_line(name, number, line)
                spoilt.update(problem.spoils)
    reading.notes += [f"{counted(counts[kind], 'line')} {kind} (first {first[kind]})" for kind in first]
    reading.untrusted = sorted(spoilt)
    return printed


def _combined(metric: Metric, printed: Printed) -> float:
    """Of each participant's last value: the total if it is `summed`, else the worst or, failing that, the mean."""
    lasts = [values[-1] for values in printed.values()]
    if metric.summed:
        return sum(lasts)
    if metric.worse is None:
        return fmean(lasts)
    return max(lasts) if metric.worse == "higher" else min(lasts)


def _add_distribution(metric: Metric, printed: Printed, delivered: Printed, reading: Reading) -> None:
    import numpy as np

    from ddsq.spec.statistics import describe, describe_latencies

    samples = np.concatenate([np.empty(0), *map(np.asarray, printed.values())])
    if metric.samples:
        reading.values[metric.samples] = len(samples)
    if not len(samples):
        return
    if delivered:
        statistics = describe_latencies(samples, _due(printed, delivered))
    else:
        statistics = describe(samples[np.newaxis])[0]
    reading.values.update(zip(metric.columns, statistics.tolist(), strict=True))
    reading.series.append(Series(metric.title, metric.unit, None, samples))


def _due(printed: Printed, delivered: Printed) -> int:
    """How many samples there would be had every message come. One who got none was due as many as any."""
    worst = min(values[-1] for values in delivered.values())
    shares = {
        name: delivered[name][-1] if name in delivered else worst or 100 for name in {*printed, *delivered}
    }
    due = [round(len(printed.get(name, ())) * 100 / share) for name, share in shares.items() if share]
    starved = sum(share == 0 for share in shares.values())
    return sum(due) + starved * max(due, default=0)


def _note_silent_subscribers(
    files: Mapping[str, bytes], printed: Mapping[str, Printed], reading: Reading
) -> None:
    """What some subscribers print and others do not is of the lucky ones alone."""
    subscribers = {name for name in files if _STDOUT.fullmatch(name) and name.startswith("sub")}
    heard = {name for values in printed.values() for name in values} & subscribers
    if heard and (silent := sorted(subscribers - heard)):
        reading.notes.append(
            f"not trusted: {', '.join(silent[:5])} held no result, unlike other subscribers'"
        )
        partial = [metric for metric, values in printed.items() if heard & set(values)]
        reading.untrusted = sorted({*reading.untrusted, *partial})

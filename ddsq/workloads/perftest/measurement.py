"""The result of one test, from its participants' files or from AutoPerf's summary of them."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.spec.configuration import Test
from ddsq.store.columns import METRICS, STATISTICS
from ddsq.workloads.perftest.output import Output, read_output
from ddsq.workloads.perftest.statistics import SECOND, describe, summarise
from ddsq.workloads.perftest.text import Role

#: AutoPerf's names for `statistics.SECOND`.
AUTOPERF_SERIES = ("mbps", "samples_per_sec", "lost_samples", "lost_samples_percent", "total_samples")
_PARTICIPANT = re.compile(
    r"(pub|sub)(?:lisher|scriber)?[_-]?(\d{1,6})?(?:[_-]output)?\.(csv|tsv|json|txt|out|log)", re.IGNORECASE
)
_RELIABILITY = ("best effort", "reliable")


class Measurement(NamedTuple):
    results: np.ndarray  #: RESULT_COLUMNS
    subscribers: int  #: how many gave rows
    digest: str  #: of the series, so the same however the files were saved or named
    gaps: list[str]  #: what is missing or doubtful
    remarks: list[str]  #: what was odd but cost nothing
    untrusted: Sequence[str] = ()
    version: str | None = None


def participant(path: str) -> tuple[Role, int | None] | None:
    """The side and number in a file name such as `sub_3_output.csv`."""
    match = _PARTICIPANT.fullmatch(path.rpartition("/")[2])
    if not match:
        return None
    return "pub" if match[1].lower() == "pub" else "sub", int(match[2]) if match[2] else None


def _read_sides(files: Mapping[str, bytes], length: int | None) -> dict[Role, dict[str, Output]]:
    """One file for each participant, by its number: the first of its files that has rows."""
    sides: dict[Role, dict[str, Output]] = {"pub": {}, "sub": {}}
    chosen: dict[tuple[Role, int | str], str] = {}
    named = [(path, *found) for path in files if (found := participant(path))]
    for path, role, number in sorted(
        named, key=lambda each: (each[2] or 0, each[0].endswith(".log"), each[0])
    ):
        seat = role, path.rpartition("/")[0] if number is None else number
        if seat in chosen and sides[role][chosen[seat]].rows:
            continue
        sides[role].pop(chosen.get(seat, ""), None)
        sides[role][path], chosen[seat] = read_output(files[path], role, length), path
    return sides


def describe_files(files: Mapping[str, bytes]) -> str:
    """What can be told of a test that has no name, and the form of name to give it."""
    sides = _read_sides(files, None)
    outputs = {**sides["pub"], **sides["sub"]}
    if not any(output.rows for output in outputs.values()):
        raise InputError(_nothing_measured(sides))
    lengths = set().union(*(output.lengths for output in outputs.values()))
    claims = {key: value for output in outputs.values() for key, value in output.claims.items()}
    words = (
        "<seconds>SEC",
        f"{lengths.pop() if len(lengths) == 1 else '<bytes>'}B",
        f"{claims.get('pub_count', '<n>')}PUB",
        f"{claims.get('sub_count', '<n>')}SUB",
        ("BE", "REL", "<REL|BE>")[claims.get("reliability", 2)],
        ("UC", "MC", "<UC|MC>")[claims.get("multicast", 2)],
        "<0-3>DUR_<n>LC",
    )
    pings = sum(output.rows for output in sides["pub"].values())
    seconds = [output.rows for output in sides["sub"].values() if output.rows]
    held = [f"{pings:,} latencies"] * bool(pings) + [f"{min(seconds, default=0):,} seconds"] * bool(seconds)
    return f"holds {' and '.join(held)} but no test name; give it with --test {'_'.join(words)}"


def _nothing_measured(sides: Mapping[Role, Mapping[str, Output]]) -> str:
    def why(role: Role) -> str:
        found = [f"{path} {output.remark}" for path, output in sides[role].items()]
        return ", ".join(found[:2]) or f"there is no {role}_0.csv"

    return f"no latency ({why('pub')}) and no throughput ({why('sub')})"


def measure_files(test: Test, files: Mapping[str, bytes]) -> Measurement:
    """Raises InputError if nothing was measured, or the files belong to another test."""
    configuration = test.configuration
    sides = _read_sides(files, configuration.datalen_bytes)
    # Only the first publisher measures.
    publishers = dict([(path, output) for path, output in sides["pub"].items() if output.rows][:1])
    subscribers = {path: output for path, output in sides["sub"].items() if output.rows}
    if not publishers and not subscribers:
        raise InputError(_nothing_measured(sides))
    gaps, remarks, untrusted = [], [], set[str]()
    if len(subscribers) > configuration.sub_count:
        own = [path for path in subscribers if _number(path) in range(configuration.sub_count)]
        _refuse_extra(len(subscribers), len(own), configuration.sub_count)
        gaps.append(
            f"passed over {len(subscribers) - len(own)} subscriber files that the name has no room for"
        )
        subscribers = {path: subscribers[path] for path in own}
    used = {**publishers, **subscribers}
    for path, output in used.items():
        _refuse_contradiction(test, path, output)
        remarks += [f"{path} {output.remark}"] if output.remark else []
        for parameter, value in output.claims.items():
            if value != (named := getattr(configuration, parameter)):
                gaps.append(f"not trusted: the name gives {parameter} {named}, but {path} reports {value}")
                untrusted.update(METRICS)
    empty = {
        role: [f"{path} {out.remark}" for path, out in sides[role].items() if not out.rows] for role in sides
    }
    latency = np.concatenate([output.values[0] for output in publishers.values()] or [np.empty(0)])
    causes = {"pub": empty["pub"][:1] or ["there is no pub_0.csv"], "sub": empty["sub"][:1]}
    found = _measure(test, latency, {path: output.values for path, output in subscribers.items()}, causes)
    return found._replace(
        gaps=found.gaps + gaps,
        remarks=remarks,
        untrusted=[metric for metric in METRICS if metric in untrusted or metric in found.untrusted],
        version=next((output.version for output in used.values() if output.version), None),
    )


def _number(path: str) -> int | None:
    found = participant(path)
    return found[1] if found else None


def _refuse_extra(found: int, own: int, named: int) -> None:
    if own != named:
        raise InputError(f"the name gives {named} subscribers, but there are rows from {found}")


def _refuse_contradiction(test: Test, path: str, output: Output) -> None:
    length, reliability = test.configuration.datalen_bytes, test.configuration.reliability
    if output.lengths - {length}:
        said = f"a data length of {length} bytes", " and ".join(map(str, sorted(output.lengths)[:3]))
    elif output.claims.get("reliability", reliability) != reliability:
        said = _RELIABILITY[reliability], _RELIABILITY[1 - reliability]
    else:
        return
    raise InputError(f"the name gives {said[0]}, but {path} reports {said[1]}; correct the name")


def _measure(
    test: Test, latency: np.ndarray, subscribers: Mapping[str, np.ndarray], causes: Mapping[str, list[str]]
) -> Measurement:
    wanted, gaps = test.configuration.sub_count, []
    if not len(latency):
        gaps.append(f"no latency: {', '.join(causes['pub'])}")
    if len(subscribers) < wanted:
        lost = "no totals" if subscribers else "no throughput"
        gaps.append(
            ", ".join([f"{lost}: rows from {len(subscribers)} of {wanted} subscribers", *causes["sub"]])
        )
    untrusted: Sequence[str] = ()
    digest = hashlib.sha256(f"{test.name} {len(latency)}".encode() + latency[:1000].tobytes())
    for name, values in subscribers.items():
        received = values[SECOND.index("received_samples"), : test.duration_sec]
        digest.update(values[:, :: values.shape[1] // 16 + 1].tobytes())
        if len(absent := np.flatnonzero(np.isnan(values[:, 0]))):
            gaps.append(f"{name} has no column for {', '.join(SECOND[each] for each in absent)}")
        if not untrusted and (received[1:] < received[:-1]).any():
            gaps.append(f"throughput not trusted: the running total in {name} goes backwards")
            untrusted = METRICS[1:]
    results = summarise(latency, list(subscribers.values()), wanted, test.duration_sec)
    # With the extremes and percentiles of every series, a sample of the rows tells any two runs apart.
    digest.update(np.nan_to_num(results.reshape(len(METRICS), -1)[:, 2:].astype(np.float32)).tobytes())
    return Measurement(results, len(subscribers), digest.hexdigest()[:12], gaps, [], untrusted)


def is_summarised(columns: Sequence[str]) -> bool:
    return any(re.fullmatch(r"latency_us|avg_mbps_per_sub|sub_\d+_mbps", column) for column in columns)


def measure_summarised(test: Test, frame: pd.DataFrame) -> Measurement:
    """From AutoPerf's table of one test, whose own averages and totals are passed over. Raises InputError."""

    def series(column: str) -> np.ndarray:
        values = frame[column].dropna() if column in frame else pd.Series([], dtype=float)
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)
        if (wrong := ~((numbers >= 0) & (numbers < np.inf))).any():
            raise InputError(f"{column} holds {values.iloc[np.argmax(wrong)]!r}, which is not a measurement")
        return numbers

    subscribers = {}
    for number in sorted({int(match[1]) for column in frame if (match := re.match(r"sub_(\d+)_", column))}):
        columns = [series(f"sub_{number}_{name}") for name in AUTOPERF_SERIES]
        if seconds := min((len(column) for column in columns if len(column)), default=0):
            padded = [column[:seconds] if len(column) else np.full(seconds, np.nan) for column in columns]
            subscribers[f"sub_{number}"] = np.array(padded)
    if len(subscribers) > test.configuration.sub_count:
        _refuse_extra(len(subscribers), 0, test.configuration.sub_count)
    latency, average = series("latency_us"), series("avg_mbps_per_sub")[: test.duration_sec]
    if not len(latency) and not subscribers and not len(average):
        raise InputError("the table holds no measurements")
    found = _measure(test, latency, subscribers, {"pub": ["its column is empty"], "sub": []})
    if subscribers or not len(average):
        return found
    # The long table keeps no subscriber's own columns. Its average is sound, and its total is padded.
    found.results.reshape(-1, len(STATISTICS))[METRICS.index("avg_throughput_mbps")] = describe(average[None])
    return found._replace(
        digest=hashlib.sha256(found.digest.encode() + average.tobytes()).hexdigest()[:12],
        gaps=[
            *found.gaps[:-1],
            "no totals: the table has average throughput but no subscriber's own columns",
        ],
    )

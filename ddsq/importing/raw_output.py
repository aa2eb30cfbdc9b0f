"""Tests in Perftest's own output. Their configuration comes from a name, from the banner, or from both."""

from collections.abc import Mapping

import numpy as np

from ddsq.errors import InputError
from ddsq.importing.layout import Label
from ddsq.importing.measured import ALL_METRICS, add_measured, named_test
from ddsq.importing.pairing import RunOutputs, all_runs, content_digest, named_runs
from ddsq.importing.participants import parse_file_name, read_participants, split_tests
from ddsq.importing.rows import DID_NOT_WORK, NAMELESS, ImportOptions, UnitRows
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import Value
from ddsq.spec.standard import (
    DATALEN_BYTES,
    DURATION_SEC,
    LATENCY_COUNT,
    MULTICAST,
    PAPER_PARAMETERS,
    PUB_COUNT,
    RATE_HZ,
    RELIABILITY,
    SUB_COUNT,
)
from ddsq.spec.tests import Test, TestNamer
from ddsq.workloads.perftest.measurement import COLUMNS, Measurement, measure
from ddsq.workloads.perftest.output import NOTHING_CAME

_PAPER = Declarations(parameters=PAPER_PARAMETERS)
_NAMER = TestNamer(_PAPER)
_TIMING = (DURATION_SEC.name, LATENCY_COUNT.name)


def read_raw_output(label: Label, files: Mapping[str, bytes], options: ImportOptions) -> UnitRows:
    """Raises InputError if the folder's name cannot be used."""
    found, named = UnitRows(), named_test(label.test) if label.test else None
    plain = {path: files[path] for path in files if (name := parse_file_name(path)) and not name.prefixed}
    one_test = bool(named and plain)
    if one_test and len(plain) < len(files):
        others = ", ".join(path for path in files if path not in plain)
        found.notes.append(f"{label.place}: passed over {others}, which lie beside the test's own files")
    participants = read_participants(plain if one_test else files, one_test)
    numbers = {file.path: file.number for file in participants}
    tests = {"": participants} if one_test else split_tests(participants)
    for stem, members in tests.items():
        runs = list(named_runs(members, named) if named else all_runs(members))
        for position, run in enumerate(runs):
            place = f"{label.place}/{stem}" if stem else label.place
            if len(runs) > 1 and not (named and run.length == named.configuration[DATALEN_BYTES.name]):
                earlier = sum(other.length == run.length for other in runs[:position])
                place += f" at {run.length} B" + (f", run {earlier + 1}" if earlier else "")
            try:
                _add_run(found, run, named, numbers, label._replace(place=place), options)
            except InputError as error:
                found.leave_out(place, error)
    return found


def _add_run(
    found: UnitRows,
    run: RunOutputs,
    named: Test | None,
    numbers: Mapping[str, int | None],
    label: Label,
    options: ImportOptions,
) -> None:
    settings, doubts = _banner_settings(run)
    gaps: list[str] = []
    if named:
        given = {
            **named.configuration,
            DATALEN_BYTES.name: run.length,
            **dict(zip(_TIMING, (named.duration_sec, named.latency_count), strict=True)),
        }
        run = _without_strays(run, int(given[SUB_COUNT.name] or 0), numbers, gaps)
        doubts += _contradictions(run, given)
        settings = {**given, **settings}
    else:
        run, settings = _without_a_name(run, settings, options, gaps)
    duration, count = (int(settings.pop(name, 0) or 0) for name in _TIMING)
    duration = duration or options.duration_sec or 0
    if named and not duration:
        raise InputError("its name gives no duration; give one with --duration")
    # Ids keep to the six parameters of a name, whatever else is known.
    identity = {**named.configuration, DATALEN_BYTES.name: run.length} if named else _PAPER.complete(settings)
    timing = (named.duration_sec or duration, named.latency_count) if named else (duration, count)
    name = _NAMER.name({key: identity[key] for key in _PAPER.names}, *timing)
    test = Test(name, settings, duration, count)
    measurement = _measure(test, run)
    if not named and RELIABILITY.name in settings and RATE_HZ.name not in settings:
        raise InputError(
            "only a publisher's banner says how a test was run, and it has none; name it with --test"
        )
    if not named and RELIABILITY.name not in settings and _has_loss(measurement):
        doubts.append("not trusted: it lost messages, so it may not have been reliable; name it with --test")
    if doubts:
        measurement = measurement._replace(untrusted=ALL_METRICS)
    measurement = measurement._replace(gaps=[*doubts[:3], *measurement.gaps, *gaps])
    version = next((each.banner.version for each in run.outputs.values() if each.banner.version), None)
    ids = [f"{name}~{measurement.digest}", NAMELESS + content_digest(run)]
    add_measured(found, test, measurement, ids if named else ids[::-1], label, options, version)


def _measure(test: Test, run: RunOutputs) -> Measurement:
    silent = [path for path, output in run.subscribers.items() if output.remark == NOTHING_CAME]
    if silent and run.length and not any(output.measured for output in run.outputs.values()):
        gaps = [f"{DID_NOT_WORK}, since {silent[0]} {NOTHING_CAME}"]
        return Measurement(np.full(len(COLUMNS), np.nan), content_digest(run), gaps, [], [], [])
    measurement = measure(test, run.publishers, run.subscribers)
    if not run.length:
        raise InputError("it does not say its data length; name the test with --test")
    timing = [path for path, output in run.publishers.items() if output.measured]
    if len(timing) > 1:
        measurement.gaps.append(
            f"passed over the latencies of {timing[1]}: only one publisher of a test times"
        )
    return measurement


def _banner_settings(run: RunOutputs) -> tuple[dict[str, Value], list[str]]:
    """What the banners say, the first publisher's before the others', and where they disagree."""
    settings: dict[str, Value] = {}
    first: dict[str, str] = {}
    doubts = {}
    for path, output in run.outputs.items():
        for name, value in output.banner.settings_at(run.length or 1).items():
            first.setdefault(name, path)
            if settings.setdefault(name, value) != value and output.measured and name not in _TIMING:
                doubts[name] = f"not trusted: {first[name]} gives {name} {settings[name]}, but {path} {value}"
    return settings, list(doubts.values())


def _without_strays(
    run: RunOutputs, wanted: int, numbers: Mapping[str, int | None], gaps: list[str]
) -> RunOutputs:
    measured = [path for path, output in run.subscribers.items() if output.measured]
    if len(measured) <= wanted:
        return run
    own = [path for path in measured if numbers[path] in range(wanted)]
    if len(own) != wanted:
        raise InputError(f"the name gives {wanted} subscribers, but there are rows from {len(measured)}")
    gaps.append(f"passed over {len(measured) - wanted} subscriber files that the name has no room for")
    return run._replace(subscribers={path: run.subscribers[path] for path in own})


def _contradictions(run: RunOutputs, given: Mapping[str, Value]) -> list[str]:
    """Raises InputError if the files are plainly those of another test."""
    doubts: dict[str, str] = {}
    for path, output in run.outputs.items():
        reported = output.banner.settings
        if output.measured and output.lengths - {run.length}:
            lengths = " and ".join(map(str, sorted(output.lengths)[:3]))
            raise _misnamed(f"a data length of {run.length} bytes", path, lengths)
        if reported.get(RELIABILITY.name, given[RELIABILITY.name]) != given[RELIABILITY.name]:
            ours, theirs = (
                RELIABILITY.format(each[RELIABILITY.name]).replace("_", " ") for each in (given, reported)
            )
            raise _misnamed(ours, path, theirs)
        for name in reported.keys() & given.keys():
            is_known = given[name] or name not in _TIMING
            if is_known and reported[name] != given[name]:
                doubts.setdefault(
                    name,
                    f"not trusted: the name gives {name} {given[name]}, but {path} reports {reported[name]}",
                )
    return sorted(doubts.values())


def _misnamed(given: str, path: str, reported: str) -> InputError:
    return InputError(f"the name gives {given}, but {path} reports {reported}; correct the name")


def _without_a_name(
    run: RunOutputs, settings: Mapping[str, Value], options: ImportOptions, gaps: list[str]
) -> tuple[RunOutputs, dict[str, Value]]:
    """The counts that no banner gives are those of the files."""
    for path, output in run.outputs.items():
        if len(output.lengths) > 1:
            raise InputError(f"the data length in {path} changes part-way")
    stated = int(settings.get(SUB_COUNT.name) or 0)
    reporting = sum(output.measured for output in run.subscribers.values())
    if 0 < stated < reporting:
        gaps.append(f"the publisher waited for {stated} of its {reporting} subscribers")
    counted: dict[str, Value] = {
        DATALEN_BYTES.name: run.length,
        PUB_COUNT.name: settings.get(PUB_COUNT.name) or len(run.publishers) or 1,
        SUB_COUNT.name: max(stated, reporting) if stated else len(run.subscribers) or 1,
    }
    guessed = {RELIABILITY.name: "reliable", MULTICAST.name: "unicast"}
    if assumed := [word for name, word in guessed.items() if name not in settings]:
        gaps.append(f"no name or whole banner, so taken to be {' and '.join(assumed)}; --test names it")
    if not (settings.get(DURATION_SEC.name) or options.duration_sec):
        run = run._replace(
            subscribers={path: each.without_idle_tail() for path, each in run.subscribers.items()}
        )
    return run, {**settings, **counted}


def _has_loss(measurement: Measurement) -> bool:
    return bool(measurement.values[COLUMNS.index("avg_lost_samples_max")] > 0)

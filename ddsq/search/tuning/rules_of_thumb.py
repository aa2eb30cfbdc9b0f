"""The usual advice for DDS, as a first guess. The search does not depend on its being right."""

from ddsq.campaign.campaign import LOCAL
from ddsq.search.tuning.problem import Candidate, TuningProblem
from ddsq.spec.declarations import by_topic
from ddsq.spec.link import Shaping
from ddsq.spec.parameters import Value
from ddsq.spec.space import Axis
from ddsq.spec.standard import MULTICAST, RELIABILITY, SUB_COUNT
from ddsq.workloads.dds import declarations as dds

#: Fast DDS's delay before a reader tells what it lacks. Cyclone's NACK delay has the same part.
_HEARTBEAT_RESPONSE_MS = "heartbeat_response_ms"


def first_guesses(problem: TuningProblem, workload: str) -> list[Candidate]:
    """The usual advice; and the same with unhurried repairs, since quick ones flood a link that is nearly full.

    Both have large socket buffers, avoid IP fragments on a link, and send one copy to all subscribers.
    """
    own = problem.campaign.declarations_by_workload[workload]
    searched = {each.name: each.search for each in own.parameters if each.search}
    configuration = problem.configuration(Candidate(workload), 0)
    loads = by_topic(configuration).values()
    shared = [dds.RECEIVE_BUFFER_BYTES.name, dds.SEND_BUFFER_BYTES.name]
    if Shaping.of(configuration) != Shaping() or problem.campaign.testbed != LOCAL:
        shared.append(dds.MAX_DATAGRAM_BYTES.name)
    if any(load.get(SUB_COUNT.name) not in (None, 1) for load in loads):
        shared.append(MULTICAST.name)
    quick, unhurried = [], {}
    if any(load.get(RELIABILITY.name) for load in loads):
        quick += [dds.HEARTBEAT_MS.name, dds.NACK_DELAY_MS.name]
        delay = _HEARTBEAT_RESPONSE_MS if _HEARTBEAT_RESPONSE_MS in searched else dds.NACK_DELAY_MS.name
        if delay in searched:
            unhurried[delay] = searched[delay][-1]

    def most_promising(names: list[str]) -> dict[str, Value]:
        return {name: searched[name][0] for name in names if name in searched}

    guesses = most_promising(shared + quick), most_promising(shared) | unhurried
    return [_within_axes(problem, workload, wanted) for wanted in guesses]


def _within_axes(problem: TuningProblem, workload: str, wanted: dict[str, Value]) -> Candidate:
    values = problem.settings(Candidate(workload)) | wanted
    axes = problem.axes[workload]
    return problem.candidate(workload, {name: _nearest(axis, values[name]) for name, axis in axes.items()})


def _nearest(axis: Axis, wanted: Value) -> Value:
    """The file may have narrowed the values on offer."""
    numbers = [value for value in axis if isinstance(value, int | float)]
    if wanted in axis:
        return wanted
    if not numbers or not isinstance(wanted, int | float):
        return axis[0]
    return min(numbers, key=lambda value: abs(value - wanted))

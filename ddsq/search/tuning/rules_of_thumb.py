"""The usual advice for DDS, as a first guess. The search does not depend on its being right."""

from ddsq.campaign.campaign import LOCAL
from ddsq.search.tuning.problem import Candidate, TuningProblem
from ddsq.spec.declarations import by_topic
from ddsq.spec.link import Shaping
from ddsq.spec.parameters import Value
from ddsq.spec.space import Axis
from ddsq.spec.standard import MULTICAST, RELIABILITY, SUB_COUNT
from ddsq.workloads.dds import declarations as dds


def usual_advice(problem: TuningProblem, workload: str, case: int) -> Candidate:
    """No IP fragments on a link, quick repairs, room to receive, and one copy for all subscribers."""
    configuration = problem.configuration(Candidate(workload), case)
    loads = by_topic(configuration).values()
    advised = [dds.RECEIVE_BUFFER_BYTES]
    if Shaping.of(configuration) != Shaping() or problem.campaign.testbed != LOCAL:
        advised.append(dds.MAX_DATAGRAM_BYTES)
    if any(load.get(RELIABILITY.name) for load in loads):
        advised += [dds.HEARTBEAT_MS, dds.NACK_DELAY_MS]
    if any(load.get(SUB_COUNT.name) not in (None, 1) for load in loads):
        advised.append(MULTICAST)

    own, axes = problem.campaign.declarations_by_workload[workload], problem.axes[workload]
    values = problem.settings(Candidate(workload))
    for name, axis in axes.items():
        parameter = own.parameter(name)
        if parameter.search and name in {each.name for each in advised}:
            values[name] = _nearest(axis, parameter.search[0])
        elif values[name] not in axis:
            values[name] = axis[0]
    return problem.candidate(workload, values)


def _nearest(axis: Axis, wanted: Value) -> Value:
    """The file may have narrowed the values on offer."""
    numbers = [value for value in axis if isinstance(value, int | float)]
    if wanted in axis or not numbers or not isinstance(wanted, int | float):
        return wanted if wanted in axis else axis[0]
    return min(numbers, key=lambda value: abs(value - wanted))

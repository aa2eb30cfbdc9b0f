"""Checks what came out of Redis against the testbed worker's own declarations, before any of it nears a shell."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from ddsq.campaign.declaring import for_tests
from ddsq.errors import InputError, QueueError
from ddsq.queue.ledger.descriptions import read_description
from ddsq.queue.ledger.leases import Claim
from ddsq.spec.declarations import Configuration, Declarations, topics_of
from ddsq.spec.names import checked_name
from ddsq.spec.parameters import Value
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.standard import DURATION_SEC, LATENCY_COUNT, WORKLOAD
from ddsq.workloads.base import ImpossibleTestError, Order, Workload

_TEST_ID = re.compile(r"\w{1,150}\.\d{1,9}", re.ASCII)
_MOST_TOPICS = 16


class CheckedOrder(NamedTuple):
    order: Order
    workload: Workload
    declarations: Declarations  #: the workload's, with the topics and the link


def check_order(claim: Claim, workloads: Mapping[str, Workload]) -> CheckedOrder:
    """Raises ImpossibleTestError unless every name and value is one that this testbed's workload declares."""
    try:
        return _checked(claim, workloads)
    except (ValueError, QueueError) as error:
        raise ImpossibleTestError(
            f"testbed {claim.testbed} cannot run this test: {error}. If its file or its ddsq differs from "
            "what the campaign was submitted for, update them, restart its worker and submit again"
        ) from None


def _checked(claim: Claim, workloads: Mapping[str, Workload]) -> CheckedOrder:
    checked_name(claim.campaign)
    if not _TEST_ID.fullmatch(claim.test):
        raise InputError(f"{claim.test!r} is not a test's id")
    test, give_up_on = read_description(claim.test, claim.description, claim.columns)
    name = test.configuration.get(WORKLOAD.name)
    if not isinstance(name, str) or name not in workloads:
        raise InputError(f"it has no workload {name!r}, only {', '.join(workloads)}")
    workload, topics = workloads[name], topics_of(test.configuration)
    if len(topics) > (_MOST_TOPICS if workload.has_topics else 0):
        raise InputError(f"{name} does not take these topics")
    base_profile = claim.base_profiles.get(name, "")
    if base_profile and not workload.profile_file:
        raise InputError(f"{name} takes no base profile")
    declarations = for_tests(name, workload.declarations, topics)
    test = test._replace(
        configuration=declarations.complete(_declared_values(test.configuration, declarations))
    )
    DURATION_SEC.checked(test.duration_sec)
    LATENCY_COUNT.checked(test.latency_count)
    return CheckedOrder(
        Order(test, base_profile, parse_requirements(give_up_on, declarations)[0]), workload, declarations
    )


def _declared_values(configuration: Configuration, declarations: Declarations) -> dict[str, Value]:
    values = {}
    for name, value in configuration.items():
        if value is None:
            continue
        if name not in declarations.names:
            raise InputError(f"its workload has no parameter {name!r}")
        parameter = declarations.parameter(name)
        if isinstance(value, str) != parameter.is_text or (
            isinstance(value, float) and not math.isfinite(value)
        ):
            raise InputError(f"{value!r} is not a value of {name}")
        values[name] = parameter.checked(value)
    return values

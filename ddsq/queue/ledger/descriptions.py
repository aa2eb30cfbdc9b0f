"""How a test's configuration travels beside its id: one line of JSON."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import StrictFloat, StrictInt, StrictStr, TypeAdapter, ValidationError
from pydantic_core import to_json

from ddsq.errors import QueueError
from ddsq.spec.tests import Test

_Value = StrictInt | StrictFloat | StrictStr | None
_DESCRIPTION = TypeAdapter(tuple[int, int, list[_Value] | dict[str, _Value], tuple[str, ...]])


class QueuedTest(NamedTuple):
    test: Test
    give_up_on: tuple[str, ...] = ()  #: requirements, as text; it may end early once one cannot be met


def describe(test: Test, give_up_on: Sequence[str] = (), columns: tuple[str, ...] = ()) -> bytes:
    """A configuration of exactly the campaign's `columns` goes without their names, which saves memory."""
    configuration = test.configuration
    values = tuple(configuration.values()) if tuple(configuration) == columns else dict(configuration)
    return to_json((test.duration_sec, test.latency_count, values, give_up_on))


def read_description(test_id: str, description: str, columns: str = "") -> QueuedTest:
    """The inverse of `describe`. `columns` are separated by spaces. Raises QueueError."""
    name, _, repeat = test_id.rpartition(".")
    try:
        duration_sec, latency_count, values, give_up_on = _DESCRIPTION.validate_json(description)
        if isinstance(values, list):
            values = dict(zip(columns.split(), values, strict=True))
        return QueuedTest(Test(name, values, duration_sec, latency_count, int(repeat)), give_up_on)
    except (ValidationError, ValueError):
        raise QueueError(f"the ledger's entry for {test_id} is damaged; submit its campaign again") from None

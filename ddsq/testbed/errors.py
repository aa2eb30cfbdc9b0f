"""How a run can go wrong through no fault of its test. See also `workloads.base.ImpossibleTestError`."""

from ddsq.errors import DdsqError, TestbedError


class UnreachableError(TestbedError):
    """The endpoint does not answer. Waiting or cycling its power may help."""


class DisturbedError(TestbedError):
    """Once the test had started, an endpoint fell silent, rebooted or lost its link, or a disk filled up.

    The test may be the cause, so one that meets this again and again must be given up.
    """


class AbortedError(DdsqError):
    """The run is no longer wanted, or another has taken its place. Nobody is at fault."""

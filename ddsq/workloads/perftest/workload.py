"""The `perftest` workload: command lines for RTI Perftest 2.3 and later."""

from collections.abc import Mapping

from ddsq.spec.declarations import Declarations
from ddsq.spec.tests import Test
from ddsq.workloads.base import Reading, Workload
from ddsq.workloads.perftest.declarations import PERFTEST


class Perftest(Workload):
    name = "perftest"
    declarations = PERFTEST

    def inspection(self, settings): ...
    def remedy(self, settings): ...
    def command(self, order, participant, site, network): ...

    def read(self, test: Test, declarations: Declarations, files: Mapping[str, bytes]) -> Reading:
        from ddsq.workloads.perftest.measurement import read_run

        return read_run(test, declarations, files)

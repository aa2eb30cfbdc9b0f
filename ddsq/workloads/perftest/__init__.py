"""RTI Perftest, on RTI Connext."""

from ddsq.workloads.perftest.workload import Perftest

WORKLOADS = (Perftest(),)

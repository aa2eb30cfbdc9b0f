"""The workloads by the names that campaign files use."""

from ddsq.workloads.base import Workload
from ddsq.workloads.cyclone import Cyclone
from ddsq.workloads.perftest.workload import Perftest

WORKLOADS: dict[str, Workload] = {workload.name: workload for workload in (Cyclone(), Perftest())}

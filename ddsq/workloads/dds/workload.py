"""The `cyclone` and `fastdds` workloads."""

from ddsq.workloads.base import Workload
from ddsq.workloads.dds import declarations


class Cyclone(Workload):
    name = "cyclone"
    declarations = declarations.CYCLONE
    has_topics = True
    profile_file = "cyclonedds.xml"


class FastDds(Workload):
    name = "fastdds"
    declarations = declarations.FASTDDS
    has_topics = True
    profile_file = "fastdds.xml"


Cyclone.__abstractmethods__ = FastDds.__abstractmethods__ = frozenset()

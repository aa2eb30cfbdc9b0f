"""ddsq's own participant, on Cyclone DDS and on Fast DDS."""

from ddsq.workloads.dds.vendors import Cyclone, FastDds

WORKLOADS = (Cyclone(), FastDds())

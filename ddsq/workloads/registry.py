"""The built-in workloads: each module or package here that has a `WORKLOADS` tuple."""

import functools
import importlib
import pkgutil

import ddsq.workloads
from ddsq.workloads.base import Workload


@functools.cache
def built_in_workloads() -> dict[str, Workload]:
    """By the names that campaign files use."""
    found = {}
    for module in pkgutil.iter_modules(ddsq.workloads.__path__, "ddsq.workloads."):
        for workload in getattr(importlib.import_module(module.name), "WORKLOADS", ()):
            found[workload.name] = workload
    return dict(sorted(found.items()))

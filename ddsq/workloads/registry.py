"""The built-in workloads: each module or package here that has a `WORKLOADS` tuple."""

import functools
import importlib
import pkgutil

import ddsq.workloads
from ddsq.workloads.base import Reader, Workload
from ddsq.workloads.command.reading import JsonLinesReader


@functools.cache
def built_in_workloads() -> dict[str, Workload]:
    """By the names that campaign files use."""
    found = {}
    for module in pkgutil.iter_modules(ddsq.workloads.__path__, "ddsq.workloads."):
        for workload in getattr(importlib.import_module(module.name), "WORKLOADS", ()):
            found[workload.name] = workload
    return dict(sorted(found.items()))


def reader(name: str) -> Reader:
    """What understands the output of the workload of this name. One that is not built in prints JSON lines."""
    return built_in_workloads().get(name) or JsonLinesReader()

"""Find DDS settings that meet your deadline, and prove them."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command starts quickly and the Pi needs no pandas.
_MODULES = {
    "ddsq.errors": ("DdsqError",),
    "ddsq.api.tuning": ("tune",),
    "ddsq.api.campaigns": ("submit", "status", "wait", "pause", "resume", "cancel", "retry", "logs"),
    "ddsq.api.testbeds": ("doctor",),
    "ddsq.api.starting": ("init",),
    "ddsq.api.importing": ("import_results", "convert"),
    "ddsq.api.datasets": ("load", "export", "datasets", "rebuild"),
    "ddsq.api.housekeeping": ("show", "exclude", "rename", "remove", "pack"),
    "ddsq.api.models": ("train", "predict", "evaluate", "reproduce"),
    "ddsq.api.suggesting": ("suggest",),
    "ddsq.api.recommending": ("recommend", "capacity", "tradeoff"),
    "ddsq.api.confirmation": ("confirm",),
    "ddsq.api.comparing": ("compare",),
    "ddsq.api.report": ("write_report",),
    "ddsq.api.charts": (
        *(
            "plot_effect",
            "plot_influence",
            "plot_tradeoff",
            "plot_coverage",
            "plot_accuracy",
            "plot_timeline",
        ),
        *("plot_tuning", "plot_defaults_and_tuned", "plot_changes", "plot_old_and_new"),
    ),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ddsq' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

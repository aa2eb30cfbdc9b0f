"""The versions of a workload in a dataset, as an input whose default is the newest."""

import re

import pandas as pd

from ddsq.spec.parameters import Parameter, Role
from ddsq.store.columns import UNRECORDED
from ddsq.store.upgrades import is_released_participant

WORKLOAD_VERSION = Parameter(name="workload_version", label="version", type="category", role=Role.CONDITION)
_NUMBERED = re.compile(r"(?:.*[\s_-])?v?\d+(?:\.\d+)+.*|v?\d+", re.IGNORECASE)
_PRERELEASE = re.compile(r"(?<=\d)[-._~]?(?:alpha|beta|rc|pre|dev|a(?=\d)|b(?=\d))", re.IGNORECASE)


def versions_in_order(rows: pd.DataFrame, workload: str) -> list[str]:
    """The recorded versions of one workload, oldest first: by their numbers, or else by when they first came."""
    versions = rows.loc[rows["workload"] == workload, WORKLOAD_VERSION.name].dropna().unique().tolist()
    versions = [version for version in versions if version != UNRECORDED]
    if all(_NUMBERED.fullmatch(version) for version in versions):
        versions.sort(key=_numbers)
    return sorted(versions, key=lambda version: not is_released_participant(workload, version))


def _numbers(version: str) -> tuple[list[int], bool, list[int]]:
    """2.10 comes after 2.9, and 3.0 after 3.0rc1."""
    release, *candidate = _PRERELEASE.split(version, maxsplit=1)
    numbers = [[int(number) for number in re.findall(r"\d+", text)] for text in (release, "".join(candidate))]
    return numbers[0], not candidate, numbers[1]


def with_versions(rows: pd.DataFrame, failed: pd.Series) -> tuple[pd.Series, Parameter | None]:
    """The column `workload_version`, and its declaration if some workload has several.

    A test that failed before its version was known is taken to be of the newest.
    """
    column = rows[WORKLOAD_VERSION.name]
    ordered = {workload: versions_in_order(rows, workload) for workload in rows["workload"].unique()}
    newest = {workload: versions[-1] if versions else UNRECORDED for workload, versions in ordered.items()}
    named = column.mask(column.isna() & failed, rows["workload"].map(newest)).fillna(UNRECORDED)
    if named.groupby(rows["workload"]).nunique().max() <= 1:
        return column, None
    choices = [UNRECORDED] if (named == UNRECORDED).any() else []
    choices += [version for versions in ordered.values() for version in versions]
    defaults = {"default": next(iter(newest.values())), "workloads": newest if len(newest) > 1 else {}}
    return named, WORKLOAD_VERSION.but(choices=list(dict.fromkeys(choices)), **defaults)

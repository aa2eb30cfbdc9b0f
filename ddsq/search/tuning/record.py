"""The state and the outcome of a tune, as the store keeps them. It is rewritten after every test."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ddsq.spec.parameters import Value
from ddsq.store.checks import DamagedFileError
from ddsq.store.records import records_folder
from ddsq.store.store import Store


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class TuningTest(_Stored):
    """One test of a tune."""

    id: str  #: its `result_id`
    workload: str
    changes: dict[str, Value]  #: from the baseline; none for the baseline itself
    case: int  #: its place in `TuningRecord.cases`
    duration_sec: int
    workload_version: str
    confirming: bool
    outcome: Literal["met", "narrow", "missed", "failed"]  #: "narrow" has no margin, or too few samples
    results: dict[str, float]  #: by column, of `TuningRecord.columns`; a latency may be inf, for never
    missed: list[str]  #: the requirements that it broke
    shortfall: float  #: the log of the factor by which it missed its worst bound; 0 or less if it met all
    cut_short: bool
    notes: str  #: why it failed, or a likely cause of a bad result


class SettingChange(_Stored):
    """What one change from the baseline buys: two tests that differ only in it, if there were such."""

    name: str
    default: Value
    value: Value
    with_it: TuningTest | None
    without_it: TuningTest | None


class TuningRecord(_Stored):
    version: Literal[1] = 1
    confirmed: bool
    finished: bool
    tests: int  #: spent so far
    budget: int
    #: Every parameter, in the first case: the confirmed settings, or else the best so far or the nearest miss.
    best: dict[str, Value] | None
    changes: list[SettingChange]  #: of `best`
    baseline: TuningTest | None  #: the defaults of the workload of `best`, in the first case
    tuned: list[TuningTest]  #: the worst of the longest tests of `best`, for each case that it was tried in
    blocking: list[str]  #: once finished and not confirmed: the requirements that `best` broke
    note: str  #: what it is doing, or why it ended
    warnings: list[str]  #: what arithmetic alone rules out
    requirements: list[str]
    objective: str | None  #: such as "least latency_us_99"
    columns: list[str]  #: the results that matter to this tune
    cases: list[dict[str, Value]]  #: the loads and conditions that must all hold
    history: list[TuningTest]  #: in the order of measuring
    question: str  #: a digest of what was asked
    earlier: list[str]  #: the ids of the dataset's tests from before it was asked


def _path(name: str) -> str:
    return f"{records_folder(name)}/tuning.json"


def load_tuning(store: Store, name: str) -> TuningRecord | None:
    """The tune of this name as it stands, or None if there was none. Needs neither numpy nor pandas."""
    content = store.read_json(_path(name))
    try:
        return None if content is None else TuningRecord.model_validate(content)
    except ValidationError:
        raise DamagedFileError(store.where(_path(name))) from None


def save_tuning(store: Store, name: str, record: TuningRecord) -> None:
    store.write_json(_path(name), json.loads(record.model_dump_json()))

"""What the store remembers of a campaign besides its results, so that the ledger can be rebuilt."""

import re
from typing import TYPE_CHECKING

from ddsq.spec.names import checked_name
from ddsq.store.checks import DamagedFileError
from ddsq.store.store import Store

if TYPE_CHECKING:
    from ddsq.campaign.campaign import Campaign
    from ddsq.store.run import Run


def records_folder(name: str) -> str:
    return f"records/{checked_name(name)}"


def failures_folder(name: str) -> str:
    return f"{records_folder(name)}/failures"


def attempts_folder(name: str) -> str:
    return f"{records_folder(name)}/attempts"


def campaign_path(name: str) -> str:
    return f"{records_folder(name)}/campaign.json"


def campaign_names(store: Store) -> list[str]:
    """Of every campaign that was submitted."""
    return [name for name in store.names("records") if "campaign.json" in store.names(f"records/{name}")]


def save_campaign(store: Store, campaign: "Campaign", tests: int) -> None:
    record = {"campaign": campaign.model_dump(mode="json", exclude_none=True), "tests": tests}
    store.write_json(campaign_path(campaign.name), record)


def load_campaign(store: Store, name: str) -> "tuple[Campaign, int] | None":
    """The campaign as last submitted and its number of tests. A dataset that was only imported has none."""
    record = store.read_json(campaign_path(name))
    if record is None:
        return None
    from ddsq.campaign.campaign import Campaign
    from ddsq.workloads.registry import built_in_workloads

    try:
        # The folder names it, so that renaming or restoring a dataset rewrites no file.
        campaign, tests = Campaign.model_validate({**record["campaign"], "name": name}), int(record["tests"])
    except (ValueError, KeyError, TypeError):
        raise DamagedFileError(store.where(campaign_path(name))) from None
    if unknown := set(campaign.workloads) - {*campaign.declared, *built_in_workloads()}:
        raise DamagedFileError(
            store.where(campaign_path(name)), f"it names an unknown workload, {min(unknown)}"
        )
    return campaign, tests


def save_error(store: Store, name: str, error: float) -> None:
    """The cross-validated error that an adaptive campaign has reached."""
    store.write_json(f"{records_folder(name)}/error.json", error)


def load_error(store: Store, name: str) -> float | None:
    error: float | None = store.read_json(f"{records_folder(name)}/error.json")
    return error


def save_failure(store: Store, run: "Run", packed: bytes) -> None:
    """Record that a test was given up, with the output of its last run."""
    _save_run(store, f"{failures_folder(run.campaign)}/{run.test}", run, packed)


def clear_failure(store: Store, name: str, test: str) -> None:
    for ending in ("json", "zip"):
        store.delete(f"{failures_folder(name)}/{test}.{ending}")


def failed_ids(store: Store, name: str) -> list[str]:
    files = store.names(failures_folder(name))
    return [file.removesuffix(".json") for file in files if file.endswith(".json")]


def load_failure(store: Store, name: str, test: str) -> "Run | None":
    """The last run of a test that was given up, or None if it was not."""
    return _load_run(store, name, f"{failures_folder(name)}/{test}.json")


def load_failures(store: Store, name: str) -> "list[Run]":
    """The last run of each test that was given up."""
    runs = (load_failure(store, name, test) for test in failed_ids(store, name))
    return [run for run in runs if run]


def read_failure(store: Store, name: str, test: str) -> bytes:
    """The packed last run of a failed test. Raises FileNotFoundError."""
    return store.read(f"{failures_folder(name)}/{test}.zip")


def _attempt_path(run: "Run") -> str:
    """A test that is submitted again counts its attempts from 1, so the start tells them apart."""
    return f"{attempts_folder(run.campaign)}/{run.test}-{re.sub(r'[^0-9]', '', run.started_at)}-{run.attempt}"


def save_attempt(store: Store, run: "Run", packed: bytes) -> None:
    """Keep a run that was not accepted, and whose test was tried again."""
    _save_run(store, _attempt_path(run), run, packed)


def load_attempts(store: Store, name: str, test: str | None = None) -> "list[Run]":
    """The runs that `save_attempt` kept, of one test or of all. Those of a test come oldest first."""
    folder = attempts_folder(name)
    files = [
        file
        for file in store.names(folder)
        if file.endswith(".json") and file.startswith(f"{test}-" if test else "")
    ]
    runs = (_load_run(store, name, f"{folder}/{file}") for file in files)
    return [run for run in runs if run]


def read_attempt(store: Store, run: "Run") -> bytes:
    """The packed run. Raises FileNotFoundError."""
    return store.read(f"{_attempt_path(run)}.zip")


def _save_run(store: Store, path: str, run: "Run", packed: bytes) -> None:
    store.write(f"{path}.zip", packed)
    store.write_json(f"{path}.json", run.as_record())


def _load_run(store: Store, name: str, path: str) -> "Run | None":
    from ddsq.store.run import run_from_record

    record = store.read_json(path)
    if record is None:
        return None
    return run_from_record(record, store.where(path)).model_copy(update={"campaign": name})

"""What the store remembers of a campaign besides its results, so that the ledger can be rebuilt."""

from typing import TYPE_CHECKING, Any

from ddsq.spec.names import checked_name
from ddsq.store.run import Run
from ddsq.store.store import Store

if TYPE_CHECKING:
    from ddsq.campaign.file import Campaign


def _folder(name: str) -> str:
    return f"records/{checked_name(name)}"


def save_campaign(store: Store, campaign: "Campaign", tests: int) -> None:
    record = {"campaign": campaign.model_dump(mode="json", exclude_none=True), "tests": tests}
    store.write_json(f"{_folder(campaign.name)}/campaign.json", record)


def load_campaign(store: Store, name: str) -> "tuple[Campaign, int] | None":
    """The campaign as last submitted and its number of tests. A dataset that was only imported has none."""
    from ddsq.campaign.file import Campaign

    record: Any = store.read_json(f"{_folder(name)}/campaign.json")
    return record and (Campaign.model_validate(record["campaign"]), record["tests"])


def save_error(store: Store, name: str, error: float) -> None:
    """The cross-validated error that an adaptive campaign has reached."""
    store.write_json(f"{_folder(name)}/error.json", error)


def load_error(store: Store, name: str) -> float | None:
    error: float | None = store.read_json(f"{_folder(name)}/error.json")
    return error


def save_failure(store: Store, run: Run, packed: bytes) -> None:
    """Record that a test was given up, with the output of its last run."""
    path = f"{_folder(run.campaign)}/failures/{run.test}"
    store.write(f"{path}.zip", packed)
    store.write_json(f"{path}.json", run.model_dump())


def clear_failure(store: Store, name: str, test: str) -> None:
    for ending in ("json", "zip"):
        store.delete(f"{_folder(name)}/failures/{test}.{ending}")


def load_failures(store: Store, name: str) -> list[Run]:
    """The last run of each test that was given up."""
    folder = f"{_folder(name)}/failures"
    records = (store.read_json(f"{folder}/{file}") for file in store.names(folder) if file.endswith(".json"))
    return [Run.model_validate(record) for record in records if record]


def read_failure(store: Store, name: str, test: str) -> bytes:
    """The packed last run of a failed test. Raises FileNotFoundError."""
    return store.read(f"{_folder(name)}/failures/{test}.zip")

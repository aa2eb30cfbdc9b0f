"""Results that a user has taken out of models and answers. They are records beside the rows, which stay as they are."""

import hashlib
import json
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ddsq.store.records import records_folder
from ddsq.store.store import Store


class Exclusion(NamedTuple):
    """One record, which is never edited."""

    id: str
    reason: str
    excluded_at: str
    again: bool  #: whether the campaign should measure them again
    members: Sequence[str]  #: the `result_id` of each result, and the `failure_key` of each failure


def exclusions_folder(name: str) -> str:
    return f"{records_folder(name)}/exclusions"


def failure_key(test_id: str, started_at: str) -> str:
    """A test that is retried keeps its id, and excluding its failure must not exclude what comes of that."""
    return f"{test_id}@{started_at}"


def exclusion_ids(store: Store, name: str) -> list[str]:
    files = store.names(exclusions_folder(name))
    return [file.removesuffix(".json") for file in files if file.endswith(".json")]


def load_exclusions(store: Store, name: str) -> list[Exclusion]:
    """The oldest first."""
    found = []
    for exclusion_id in exclusion_ids(store, name):
        if record := store.read_json(f"{exclusions_folder(name)}/{exclusion_id}.json"):
            found.append(Exclusion(exclusion_id, *(record[field] for field in Exclusion._fields[1:])))
    return sorted(found, key=lambda exclusion: exclusion.excluded_at)


def excluded_members(store: Store, name: str) -> dict[str, Exclusion]:
    """The latest exclusion of each member."""
    return {member: exclusion for exclusion in load_exclusions(store, name) for member in exclusion.members}


def add_exclusion(
    store: Store, name: str, members: Collection[str], reason: str, again: bool = False, at: str | None = None
) -> Exclusion:
    """Its id comes from its content, so adding the same one twice leaves one."""
    ordered = sorted(members)
    exclusion_id = hashlib.sha256(json.dumps([reason, again, ordered]).encode()).hexdigest()[:12]
    exclusion = Exclusion(exclusion_id, reason, at or datetime.now(UTC).isoformat(), again, ordered)
    store.write_json(f"{exclusions_folder(name)}/{exclusion_id}.json", exclusion._asdict())
    return exclusion


def lift_exclusions(store: Store, name: str, members: Collection[str]) -> None:
    """Take `members` out of every exclusion. The rest of each is written before the old record goes."""
    for exclusion in load_exclusions(store, name):
        rest = set(exclusion.members).difference(members)
        if len(rest) == len(exclusion.members):
            continue
        if rest:
            add_exclusion(store, name, rest, exclusion.reason, exclusion.again, exclusion.excluded_at)
        store.delete(f"{exclusions_folder(name)}/{exclusion.id}.json")

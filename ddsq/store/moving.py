"""Renaming and removing a dataset, with its models and records.

A store cannot move many files at once. So a dataset that is only partly there is marked unfinished, which stops
every reader, and running the same command again finishes the work.
"""

from collections import Counter
from contextlib import suppress

from ddsq.errors import InputError, StoreError
from ddsq.spec.units import counted
from ddsq.store import parts
from ddsq.store.contents import Kind, own_files, own_folders
from ddsq.store.datasets import count_results, missing_dataset
from ddsq.store.records import records_folder
from ddsq.store.store import Store


def _mark_path(name: str) -> str:
    return f"{parts.parts_folder(name)}/{parts.UNFINISHED}"


def _origin_path(name: str) -> str:
    """Holds a dataset's old name, from the start of its renaming until the end."""
    return f"{records_folder(name)}/renamed-from.json"


def mark_unfinished(store: Store, name: str, command: str) -> None:
    store.write_json(_mark_path(name), {"command": command})


def mark_finished(store: Store, name: str) -> None:
    store.delete(_mark_path(name))


def unfinished_command(store: Store, name: str) -> str | None:
    """The command that left the dataset partly there, if one did."""
    mark = store.read_json(_mark_path(name))
    return str(mark["command"]) if mark else None


def exists(store: Store, name: str) -> bool:
    """Whether the store has anything of this name, if only a campaign with no result."""
    return parts.UNFINISHED in store.names(parts.parts_folder(name)) or bool(own_files(store, name))


def describe_contents(store: Store, name: str) -> str:
    """Such as `27 results, 27 raw runs, 13 models`. Raises StoreError if there is no such dataset."""
    if not exists(store, name):
        raise missing_dataset(store, name)
    kinds = Counter(file.kind for file in own_files(store, name))
    nouns = {Kind.RUN: "raw run", Kind.BUNDLE: "import bundle", Kind.MODEL: "model"}
    held = [counted(kinds[kind], noun) for kind, noun in nouns.items() if kinds[kind]]
    with suppress(StoreError):  # one that cannot be read can still be removed
        held.insert(0, counted(count_results(store, name), "result"))
    return ", ".join(held) or "what is left of it"


def delete_files(store: Store, name: str) -> int:
    files = own_files(store, name)
    for file in reversed(files):
        store.delete(file.path)
    return len(files)


def _delete_empty_folders(store: Store, name: str) -> None:
    for folder in own_folders(name):
        store.delete(f"{folder}/")


def remove_dataset(store: Store, name: str) -> int:
    """Delete the files that ddsq made for it, and count them."""
    mark_unfinished(store, name, f"ddsq remove {name}")
    count = delete_files(store, name)
    store.delete(_origin_path(name))
    mark_finished(store, name)
    _delete_empty_folders(store, name)
    return count


def check_renaming(store: Store, old: str, new: str) -> None:
    """Raises InputError or StoreError unless `rename_dataset` can start, or has started and can go on."""
    if old == new:
        raise InputError(f"{old} has that name already")
    if unfinished_command(store, old) not in (None, _renaming(old, new)):
        parts.list_parts(store, old)  # raises, naming that command
    if store.read_json(_origin_path(new)) == old:
        if unfinished_command(store, new) and not exists(store, old):
            raise StoreError(
                f"{old} was removed when only some of it had been copied; run `ddsq remove {new}`"
            )
    elif not exists(store, old):
        raise missing_dataset(store, old)
    elif exists(store, new):
        raise InputError(f"there is a dataset named {new} already; choose another name, or remove that one")


def _renaming(old: str, new: str) -> str:
    return f"ddsq rename {old} {new}"


def rename_dataset(store: Store, old: str, new: str) -> None:
    """At every moment one of the two names, at least, has the whole dataset."""
    check_renaming(store, old, new)
    store.write_json(_origin_path(new), old)
    if unfinished_command(store, new) or not exists(store, new):
        mark_unfinished(store, new, _renaming(old, new))
        delete_files(store, new)  # what an interrupted try copied may be out of date
        _copy_missing(store, old, new)
        mark_finished(store, new)
    mark_unfinished(store, old, _renaming(old, new))
    _copy_missing(store, old, new)  # results that came meanwhile
    delete_files(store, old)
    mark_finished(store, old)
    store.delete(_origin_path(new))
    _delete_empty_folders(store, old)


def _copy_missing(store: Store, old: str, new: str) -> None:
    copied = set(own_files(store, new))
    for file in own_files(store, old):
        if file.of(new) not in copied:
            with suppress(FileNotFoundError):  # a part that was merged into another
                store.write(file.of(new).path, store.read(file.path))

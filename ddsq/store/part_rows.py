"""Reading, writing and merging the rows in a dataset's parts."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from pyarrow import ArrowException

from ddsq.store import parts, schema
from ddsq.store.checks import DamagedFileError
from ddsq.store.parts import Part
from ddsq.store.schema import Rows
from ddsq.store.store import Store
from ddsq.store.upgrades import is_whole_part, upgraded_part

#: Most are of parts that have since been merged away, and each takes about 150 KB.
_MOST_REMEMBERED = 100
_declarations_of: dict[Part, schema.ByWorkload] = {}


def read_rows(store: Store, part: Part, use_index: bool = True) -> Rows:
    """Raises DamagedFileError, or FileNotFoundError if the part has been merged away."""
    content = parts.read_content(store, part)
    if part.version > 1:
        with _damage_noticed(store, part):
            return Rows(*schema.read_parquet(content))
    keys = parts.read_index(store, part).keys if use_index else None
    with _damage_noticed(store, part):
        table = schema.read_parquet(content)[0]
        if not is_whole_part(table, keys):
            raise parts.damaged(store, part.path)
        return Rows(*upgraded_part(table))


@contextmanager
def _damage_noticed(store: Store, part: Part) -> Iterator[None]:
    try:
        yield
    except (ArrowException, OSError, ValueError, KeyError):
        raise parts.damaged(store, part.path) from None


@functools.lru_cache(maxsize=64)
def read_outline(store: Store, part: Part) -> Rows:
    """The rows without their results, from the part's index if it has one."""
    if part.version == 1:
        return schema.outline_of(read_rows(store, part))
    content = parts.read_index(store, part).outline or parts.read_content(store, part)
    with _damage_noticed(store, part):
        return Rows(*schema.read_parquet(content, outline=True))


def read_declarations(store: Store, part: Part) -> schema.ByWorkload:
    """A part never changes and no two have the same name, so this is remembered."""
    return _declarations_of.get(part) or _remember(part, read_outline(store, part).declarations)


def _remember(part: Part, declarations: schema.ByWorkload) -> schema.ByWorkload:
    if len(_declarations_of) >= _MOST_REMEMBERED:
        _declarations_of.clear()
    _declarations_of[part] = declarations
    return declarations


def write_rows(store: Store, name: str, rows: Rows) -> Part:
    ids = rows.table["result_id"].to_pylist()
    outline = schema.to_parquet(schema.outline_of(rows), "zstd") if len(ids) > 1 else b""
    revision, added_ns = schema.latest_revision(rows.table), rows.table["added_ns"][0].as_py()
    part = parts.write_part(store, name, schema.to_parquet(rows), ids, revision, added_ns, outline)
    _remember(part, rows.declarations)
    return part


def compact(store: Store, name: str) -> None:
    """Merge parts of like size until few are left. A damaged one is left for `rebuild`."""
    damaged: set[Part] = set()
    while True:
        tiers = defaultdict(list)
        for part in parts.list_parts(store, name):
            if part not in damaged:
                tiers[part.tier].append(part)
        crowded = next((tier for tier in tiers.values() if len(tier) >= parts.FAN_IN), None)
        if not crowded:
            return
        whole = {}
        for part in crowded:
            try:
                whole[part] = read_rows(store, part)
            except FileNotFoundError:
                return  # another writer is merging them
            except DamagedFileError:
                damaged.add(part)
        if len(whole) >= parts.FAN_IN:
            write_rows(store, name, schema.merged(list(whole.values())))
            for part in whole:
                parts.delete_part(store, part)

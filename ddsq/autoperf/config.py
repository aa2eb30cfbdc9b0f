"""Reads an AutoPerf config, and keeps track of which of its keys have been carried over."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ddsq.errors import InputError
from ddsq.spec.settings import plain, read_text


class Section:
    """A table of the config. Keys are taken out as they are used, so what remains was not carried over."""

    def __init__(self, table: object, what: str) -> None:
        if not isinstance(table, Mapping):
            raise InputError(f"{what} must be a table, not {str(table)[:40]!r}")
        self.rest: dict[str, Any] = {str(plain(key)): value for key, value in table.items()}

    def take(self, *spellings: str) -> Any:
        """The first value under any of these keys that is not empty, or None."""
        values = [self.rest.pop(key, None) for key in spellings]
        return next((value for value in values if value not in (None, "", [], {})), None)

    def section(self, *spellings: str) -> "Section":
        return Section(self.take(*spellings) or {}, spellings[0])

    def unused(self) -> list[str]:
        return [key for key, value in self.rest.items() if value not in (None, "", [], {}, 0)]


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def safe_name(text: object) -> str:
    """As AutoPerf names a campaign's folder: with `_` for what a name cannot hold."""
    letters = unicodedata.normalize("NFKD", str(text).strip()).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9._-]", "_", letters).lstrip("._-")[:90]


def read_config(path: Path) -> list[Section]:
    """Its campaigns. Each of the oldest configs' `sets` is one."""
    text, kind = read_text(path), "TOML" if path.suffix.lower() == ".toml" else "JSON"
    try:
        config = tomllib.loads(text) if kind == "TOML" else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid {kind}: {error}") from None
    if isinstance(config, Mapping):
        top = Section(config, str(path))
        config = top.take("campaigns", "experiments") or config
    campaigns = []
    for table in listed(config):
        campaign = Section(table, f"{path}: a campaign")
        sets = [Section(each, f"{path}: a set").rest for each in listed(campaign.take("sets"))]
        for each in sets or [{}]:
            names = [campaign.rest.get("name"), each.get("name") if len(sets) > 1 else None]
            named = {"name": " ".join(map(str, filter(None, names)))} if any(names) else {}
            campaigns.append(Section({**campaign.rest, **each, **named}, str(path)))
    if not campaigns:
        raise InputError(f"{path} holds no campaigns")
    return campaigns

"""The wording that the templates share."""

from datetime import datetime
from urllib.parse import quote, urlencode


def address(*steps: str, **query: object) -> str:
    path = "/".join(["/campaigns", *(quote(step, safe="") for step in steps)])
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def moment(recorded: str) -> str:
    """Such as `2026-03-14 22:00:05 UTC`. An imported table may have any text there."""
    try:
        return datetime.fromisoformat(recorded).strftime("%Y-%m-%d %H:%M:%S %Z")
    except ValueError:
        return recorded

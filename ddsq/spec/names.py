"""The names that users give to things."""

import re

from ddsq.errors import InputError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
#: Of a parameter or a metric, perhaps behind a topic's name.
COLUMN_PATTERN = r"^([a-z][a-z0-9_]{0,39}\.)?[a-z0-9_]{1,100}$"


def checked_name(name: str) -> str:
    """The name of a campaign, dataset, testbed or endpoint: safe in a path, a key, a command or a page."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot be a name: use up to 100 letters, digits, '.', '_' or '-', "
            "starting with a letter or digit"
        )
    return name


def plain_word(text: object) -> str:
    """Without regard to letter case, or to a space or `-` against `_`."""
    return re.sub(r"(?<=\w)[\s-]+(?=\w)", "_", str(text).strip().lower())

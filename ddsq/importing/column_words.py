"""The columns that a user names as parameters and metrics, and what they say of each: `rate:Hz:load`."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from ddsq.errors import InputError
from ddsq.spec.parameters import Role
from ddsq.tables.configurations import listed
from ddsq.tables.headers import name_finder

PARAMETER_WORDS = {
    **{role.value: ("role", role.value) for role in Role},
    **{word: ("type", word) for word in ("category", "integer", "number")},
    **{word: ("scale", word) for word in ("log", "linear")},
}
METRIC_WORDS = {"lower-is-better": ("worse", "higher"), "higher-is-better": ("worse", "lower")}


class NamedColumn(NamedTuple):
    header: str
    stated: dict[str, Any]  #: fields of its Parameter or Metric


def possible_headers(typed: Sequence[str]) -> list[str]:
    """What may be a header, before the table has been read."""
    return [*typed, *(part.partition(":")[0] for text in typed for part in text.split(","))]


def named_columns(typed: Sequence[str], headers: Sequence[str], are_metrics: bool) -> list[NamedColumn]:
    """A header may itself hold commas and colons. Raises InputError."""
    find, found = name_finder({header: header for header in headers}), []
    for text in _split(typed, headers):
        parts = text.split(":")
        starts = [":".join(parts[:count]).strip() for count in range(len(parts), 0, -1)]
        start = next((each for each in starts if each in headers), None) or next(
            filter(find, starts[::-1]), None
        )
        if start is None:
            close = get_close_matches(parts[0].strip(), headers, 1)
            advice = f"did you mean {close[0]}?" if close else f"its columns are {listed(headers, 40)}"
            raise InputError(f"it has no column {parts[0].strip()!r}; {advice}")
        words = [word.strip() for word in parts[start.count(":") + 1 :]]
        found.append(NamedColumn(str(find(start)), _stated(text, words, are_metrics)))
    return found


def _split(typed: Sequence[str], headers: Sequence[str]) -> Iterator[str]:
    with_commas = tuple(header.lower() for header in headers if "," in header)
    for text in typed:
        if text.strip().lower().startswith(with_commas):
            yield text
        else:
            yield from filter(str.strip, text.split(","))


def _stated(text: str, words: Sequence[str], is_metric: bool) -> dict[str, Any]:
    """Any word that is not known is the unit."""
    known, stated = METRIC_WORDS if is_metric else PARAMETER_WORDS, {}
    for word in filter(None, words):
        plain = word.lower().replace("_", "-").replace(" ", "-")
        if plain in known:
            key, value = known[plain]
        elif word.startswith("0=") and not is_metric:
            key, value = "zero_means", word.removeprefix("0=")
        elif "=" in word or "unit" in stated or _looks_like_a_word(plain):
            raise InputError(
                f"{text}: {word!r} is not understood; after a name come a unit and any of {', '.join(known)}"
            )
        else:
            key, value = "unit", word
        stated[key] = value
    return stated


def _looks_like_a_word(word: str) -> bool:
    others = ["lower", "higher", "minimise", "maximise", "boolean", "text"]
    return bool(get_close_matches(word, [*PARAMETER_WORDS, *METRIC_WORDS, *others], 1, cutoff=0.75))

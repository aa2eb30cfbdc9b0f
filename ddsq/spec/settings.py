"""Reads a hand-typed TOML file into a validated model, naming the line of each mistake."""

import difflib
import re
import tomllib
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from ddsq.errors import InputError
from ddsq.spec.names import checked_name

MAX_FILE_BYTES = 20_000_000
MISTAKES_SHOWN = 10
Place = Sequence[str | int]
Name = Annotated[str, AfterValidator(checked_name)]


class MisplacedError(InputError):
    """A mistake that only shows across keys, raised by a validator with the key to blame."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def plain(word: object) -> object:
    """A key or keyword without regard to letter case, or to `-` against `_`."""
    return word.strip().lower().replace("-", "_") if isinstance(word, str) else word


class Settings(BaseModel):
    """A table of a typed file: unknown keys are mistakes."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        keyed = {plain(key): value for key, value in table.items()}
        if len(keyed) < len(table):
            raise InputError("a key is given twice, in different spellings")
        return keyed


S = TypeVar("S", bound=Settings)


def read_text(path: str | Path) -> str:
    """Of a file that a user wrote. Raises InputError."""
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_toml(path: str | Path) -> tuple[dict[str, Any], str]:
    """The file's table, and its text. Raises InputError."""
    text = read_text(path)
    try:
        return tomllib.loads(text), text
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text and values with units need straight quotes, as in "
            '"32KB"; true and false are lower case, and spaces must be plain ones'
        ) from None


def validate(table: Mapping[str, Any], model: type[S], source: str, text: str = "") -> S:
    """`text`, where the table came from a file, supplies the line numbers."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        mistakes = error.errors()
    lines = [_describe(mistake, model, source, text) for mistake in mistakes[:MISTAKES_SHOWN]]
    if len(mistakes) > MISTAKES_SHOWN:
        lines.append(f"and {len(mistakes) - MISTAKES_SHOWN} more")
    raise InputError("\n".join(lines))


def _describe(mistake: Mapping[str, Any], model: type[Settings], source: str, text: str) -> str:
    cause = mistake.get("ctx", {}).get("error")
    place = (*mistake["loc"], *getattr(cause, "place", ()))
    message = str(cause or mistake["msg"])
    if mistake["type"] == "missing":
        message = "this key is missing"
    elif mistake["type"] == "extra_forbidden":
        known = _keys(model, place[:-1])
        close = difflib.get_close_matches(str(place[-1]), known, n=1)
        message = "unknown key; " + (f"did you mean {close[0]}?" if close else f"use {', '.join(known)}")
    line = _line(text, place[:-1] if mistake["type"] == "missing" else place)
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    return ": ".join(filter(None, (f"{source}:{line}" if line else source, key, message)))


def _keys(model: Any, place: Place) -> list[str]:
    fields = _fields(model)
    for part in place:
        if isinstance(part, str) and part in fields:
            annotation = fields[part].annotation
            inner = (each for each in typing.get_args(annotation) if hasattr(each, "model_fields"))
            fields = _fields(next(inner, annotation))
    return list(fields)


def _fields(model: Any) -> dict[str, Any]:
    """By the keys that a file gives them."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _line(text: str, place: Place) -> int | None:
    """The line of the deepest part of `place` that the text spells out."""
    start, found, pattern = 0, None, None
    code = re.sub(r"(?m)^[ \t]*#.*", "", text)
    for part in place:
        if isinstance(part, str):
            key = re.escape(part).replace("_", "[_-]")
            pattern = re.compile(rf"(?<![\w-])[\"']?{key}[\"']?[ \t]*[=\].]", re.IGNORECASE)
        matches = list(pattern.finditer(code, start)) if pattern else []
        nth = part if isinstance(part, int) else 0
        if nth < len(matches):
            found = start = matches[nth].start()
    return None if found is None else code.count("\n", 0, found) + 1

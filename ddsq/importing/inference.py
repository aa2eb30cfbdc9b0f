"""What a column is, from its values. Its header gives it a name, and perhaps a unit in brackets."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.cells import to_numbers
from ddsq.spec.metrics import Metric
from ddsq.spec.names import plain_word
from ddsq.spec.parameters import VENDOR_DEFAULT, Parameter
from ddsq.store.columns import MAY_BE_DECLARED, RESERVED, TEXT_COLUMNS, TIMING

#: Words in fewer than this share of a column's rows are mistakes among numbers, and not its categories.
STRAY_SHARE = 0.05
#: Over a narrower range than this factor, a log scale is much like a linear one.
LOG_RANGE = 5
MAX_CHOICES = 1000
#: The units that are taken from a header's brackets or from cells, in lower case, and how each is written.
UNITS = {
    **{
        unit.lower(): unit
        for unit in ("B", "KB", "MB", "GB", "KiB", "MiB", "GiB", "ns", "us", "ms", "s", "Hz", "kHz", "%")
    },
    **{
        f"{size}{rate}": f"{prefix}bit/s"
        for size, prefix in zip("kmg", "kMG", strict=True)
        for rate in ("bps", "bit", "bit/s")
    },
    "bytes": "B",
    "µs": "us",
    "μs": "us",
    "sec": "s",
    "seconds": "s",
}
_BRACKETS = re.compile(r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]")


def column_name(header: str, taken: Collection[str], cells: pd.Series | None = None) -> str:
    """Such as `latency_ms` for `Latency (ms)`. One of ddsq's own gets `table_` before it, unless a parameter's
    `cells` can stand in that column.
    """
    text = header.lower().replace("%", " percent ").replace("µ", "u").replace("μ", "u")
    words = re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode())
    name = "_".join(words)[:90] or "column"
    fits = cells is not None and name in MAY_BE_DECLARED
    if fits and name in TIMING and cells is not None:
        fits = cells.dtype.kind in "iuf" and bool(((cells % 1 == 0) & (cells > 0) | cells.isna()).all())
    if name == "place" or (name in RESERVED and not fits):
        name = f"table_{name}"
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(each for each in numbered if each not in taken)


def _naming(name: str, header: str) -> dict[str, Any]:
    if name == header:
        return {"name": name}
    aliases = [alias for alias in dict.fromkeys((header, plain_word(header))) if alias != name]
    brackets = _BRACKETS.fullmatch(header)
    return {
        "name": name,
        "label": brackets[1] if brackets and _unit(brackets[2]) else header,
        "aliases": aliases,
    }


def _unit(word: str) -> str:
    """A small b before no rate may be bits or bytes, and a capital one before a rate is bytes."""
    word = word.strip()
    if re.fullmatch(r"[KMG]b|[kKMG]Bps", word):
        return ""
    return UNITS.get(word.lower(), "")


def _unit_of(header: str, cells: pd.Series) -> str:
    brackets = _BRACKETS.fullmatch(header)
    if brackets and (unit := _unit(brackets[2])):
        return unit
    if cells.dtype.kind in "iufb":
        return ""
    endings = cells.dropna().astype("str").str.extract(r"^[-+\d.]+ ?(\D+)$")[0].dropna()
    units = [unit for ending in endings.value_counts().index if (unit := _unit(ending))]
    if units and units[0].endswith("B") and len(endings.unique()) + (len(endings) < cells.count()) > 1:
        return "B"  # as in 512, 4KB, 1MB
    return units[0] if units else ""


def infer_scale(numbers: np.ndarray) -> str:
    """Whichever spreads the distinct values more evenly. A 0 can lie beside a log scale."""
    values = np.unique(numbers[np.isfinite(numbers)])
    positive = values[values > 0]
    if len(positive) < 2 or values[0] < 0 or positive[-1] < LOG_RANGE * positive[0]:
        return "linear"

    def unevenness(line: np.ndarray) -> float:
        return float(np.abs((line - line[0]) / (line[-1] - line[0]) - np.linspace(0, 1, len(line))).mean())

    if len(values) == 2:
        return "log"
    linear = unevenness(values)
    return "log" if linear > 1e-9 and unevenness(np.log(positive)) <= linear else "linear"


def infer_parameter(name: str, header: str, cells: pd.Series, stated: Mapping[str, Any]) -> Parameter:
    """It has no limits, and its default is the vendor's. `cells` are not all blank."""
    fields = _naming(name, header)
    filled = cells.dropna()
    words = filled.astype("str").str.strip().str.lower()
    kind = "category" if name in TEXT_COLUMNS else stated.get("type")
    if not kind and words.isin(["true", "false"]).all():
        return Parameter.model_validate({**fields, **stated, "type": "boolean"})
    unit = stated.get("unit") or _unit_of(header, cells)
    numbers = to_numbers(filled[~words.isin([VENDOR_DEFAULT, str(stated.get("zero_means")).lower()])], unit)
    is_number = np.isfinite(numbers)
    has_strays = (~is_number).mean() < STRAY_SHARE and numbers[is_number].nunique() > 2
    if kind in ("integer", "number") or (not kind and len(numbers) and (is_number.all() or has_strays)):
        parameter = Parameter.model_validate({**fields, "type": "integer", "unit": unit, **stated})
    else:
        parameter = Parameter.model_validate({**fields, **stated, "type": "category"})
    return widened(parameter, cells, pd.Series([], dtype=float), stated)


def widened(
    parameter: Parameter, cells: pd.Series, earlier: pd.Series, stated: Mapping[str, Any]
) -> Parameter:
    """The parameter that also admits `cells`. Its scale follows the values, unless it was stated."""
    if "type" in stated and (stated["type"] == "category") != (parameter.type == "category"):
        raise InputError(
            f"{parameter.name} is a {parameter.type} in this dataset; give the table another --name"
        )
    if parameter.is_text:
        return parameter.but(**stated, choices=_choices(parameter, cells))
    if parameter.type == "category":
        return parameter.but(**stated)
    parameter, changes = parameter.but(**stated), {}
    numbers, before = to_numbers(cells, parameter.unit).dropna().to_numpy(), earlier.dropna().to_numpy(float)
    finite = numbers[np.isfinite(numbers)]
    if "type" not in stated and ((finite % 1 != 0) | (np.abs(finite) >= 2**53)).any():
        changes["type"] = "number"
    if "scale" not in stated and parameter.default is None and parameter.scale == infer_scale(before):
        changes["scale"] = infer_scale(np.concatenate([before, numbers]))
    return parameter.but(**changes)


def category_words(cells: pd.Series) -> pd.Series:
    """As text, in which 4.0 from a column of numbers is `4`."""
    codes, distinct = pd.factorize(cells)
    words = [
        str(int(each) if isinstance(each, float) and each.is_integer() else each).strip()
        for each in distinct.tolist()
    ]
    return pd.Series(
        np.array([*(unicodedata.normalize("NFC", word) or None for word in words), None], object)[codes],
        cells.index,
        "str",
    )


def _choices(parameter: Parameter, cells: pd.Series) -> dict[str, Any]:
    """Spellings of a word that differ only in letter case are one choice."""
    choices = dict(parameter.choices)
    known = {word.lower() for word in choices}
    for word in sorted(category_words(cells).dropna().unique()):
        if word.lower() not in known or len(word) == 1:
            choices[word] = word
            known.add(word.lower())
    if len(choices) > MAX_CHOICES:
        raise InputError(f"{parameter.name} holds {len(choices):,} different words, too many for a parameter")
    return choices


def infer_metric(name: str, header: str, cells: pd.Series, stated: Mapping[str, Any]) -> Metric:
    metric = Metric.model_validate({**_naming(name, header), "unit": _unit_of(header, cells), **stated})
    # A test or two may all have failed, with words such as `timeout`.
    if cells.count() > 3 and to_numbers(cells, metric.unit).isna().all():
        raise InputError(f"the metric {header} holds no numbers, but text such as {cells.dropna().iloc[0]!r}")
    return widened_metric(metric, cells, {})


def widened_metric(metric: Metric, cells: pd.Series, stated: Mapping[str, Any]) -> Metric:
    metric = metric.but(**stated)
    return metric.but(min=None) if (to_numbers(cells, metric.unit) < 0).any() else metric

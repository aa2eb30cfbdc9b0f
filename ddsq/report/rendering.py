"""The style and the scripts that every page shares. A page is one file that needs no network."""

import math
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from ddsq.report.drawing import Figure
from ddsq.spec.units import counted

#: The labels of a trace. Charts repeat them, so a page holds each text once and they hold its number.
_LABELS = ("customdata", "hovertext")


def render(template: str, **facts: Any) -> str:
    texts: dict[str, int] = {}

    def numbered(figure: Figure) -> Figure:
        traces = [
            trace
            | {
                key: [texts.setdefault(text, len(texts)) for text in trace[key]]
                for key in _LABELS
                if key in trace
            }
            for trace in figure["data"]
        ]
        return {**figure, "data": traces}

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {
        "numbered": numbered,
        "counted": counted,
        "count": "{:,}".format,
        "decimals": _decimals,
    }
    return templates.get_template(template).render(
        facts,
        texts=texts,
        plotly=get_plotlyjs(),
        version=version("ddsq"),
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )


def _decimals(number: float | None) -> str:
    if number is None or not math.isfinite(number):
        return "-"
    return f"{number:.2f}" if abs(number) < 100 else f"{number:.0e}"

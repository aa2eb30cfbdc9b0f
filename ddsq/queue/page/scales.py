"""The report's axes, with places as percentages of the plot, so that a chart fits any screen."""

import html
import math
from typing import Any

import numpy as np

from ddsq.report.axes import ChartAxis

MOST_LABELS = 6


class PlotScale:
    def __init__(self, axis: ChartAxis) -> None:
        self._axis, layout = axis, axis.layout
        self._is_log = layout.get("type") == "log"
        self.title = html.unescape(layout["title"]["text"]) + (" (log scale)" if self._is_log else "")
        ticks = list(
            zip(self._percent(layout["tickvals"]), map(html.unescape, layout["ticktext"]), strict=True)
        )
        #: The place and label of each.
        self.ticks = ticks[:: math.ceil(len(ticks) / MOST_LABELS) or 1]

    def place(self, values: Any) -> list[float]:
        """From 0 to 100."""
        return self._percent(self._axis.place(values))

    def _percent(self, positions: Any) -> list[float]:
        first, last = self._axis.layout["range"]
        scaled = np.log10(positions) if self._is_log else np.asarray(positions, float)
        return list((100 * (scaled - first) / (last - first)).round(2).tolist())

"""What a search makes least or greatest."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.models.encoding import numbers
from ddsq.search.scores import costs
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import parse_columns
from ddsq.spec.verdicts import measured


class SearchObjective(NamedTuple):
    """A result, of which the worst topic's counts; or else a parameter, which is known without a test."""

    statistics: tuple[Statistic, ...]
    parameter: Parameter | None
    maximise: bool

    @classmethod
    def parse(
        cls, minimise: str | None, maximise: str | None, declarations: Declarations
    ) -> "SearchObjective | None":
        """Raises InputError."""
        if minimise and maximise:
            raise InputError("maximise or minimise one thing; require the other")
        if not (text := minimise or maximise):
            return None
        columns = parse_columns(text, declarations)
        parameters = [each for each in columns if isinstance(each, Parameter)]
        if len(parameters) > 1:
            raise InputError(f"each topic has its own {text}; name one, as in {parameters[0].name}")
        if parameters and parameters[0].is_text:
            raise InputError(f"{text} is not a number, so it has no least or greatest value")
        statistics = tuple(each for each in columns if isinstance(each, Statistic))
        return cls(statistics, parameters[0] if parameters else None, bool(maximise))

    @property
    def text(self) -> str:
        """Such as `least latency_us_99`."""
        names = [self.parameter.name] if self.parameter else [each.column for each in self.statistics]
        return f"{'most' if self.maximise else 'least'} {' and '.join(names)}"

    def costs(self, rows: pd.DataFrame) -> np.ndarray:
        """See `scores.costs`."""
        if self.parameter:
            values = numbers(rows[self.parameter.name])
            if self.parameter.zero_means:
                values = np.where(values == 0, 2 * np.nanmax(values, initial=1), values)
            return costs(values, self.maximise)
        by_topic = [measured(rows, statistic.column) for statistic in self.statistics]
        return costs(np.min(by_topic, axis=0) if self.maximise else np.max(by_topic, axis=0), self.maximise)

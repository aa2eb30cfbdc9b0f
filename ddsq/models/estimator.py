"""What `auto`, `forest` and `linear` share as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from ddsq.errors import InputError, ModelError
from ddsq.models.encoding import configuration_groups
from ddsq.models.regression import Examples, Learnt, predicted
from ddsq.models.scale import Scale
from ddsq.models.targets import FEWEST_CONFIGURATIONS, too_little
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.spec.standard import PAPER_METRICS, PAPER_PARAMETERS, RATE_HZ

STANDARD = Declarations(
    parameters=(*PAPER_PARAMETERS, RATE_HZ, *LINK_PARAMETERS.values()), metrics=PAPER_METRICS
)
LOG_SCALE_FACTOR = 8  # undeclared numbers that span this factor are taken on a log scale


class MetricRegressor(RegressorMixin, BaseEstimator):
    """Predicts one metric, or several statistics of it, in real units.

    `metric` names it, so that its bounds and its kind of trend are known. `declarations` say what the columns
    of `X` are; without them, text is a category and a number's scale follows from its values.
    `fit` learns `declarations_` and the `settings_` that it chose.
    """

    _shapes_values = False  # see `Scale.of`

    def __init__(self, metric: str | None = None, declarations: Declarations | None = None) -> None:
        self.metric = metric
        self.declarations = declarations

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`X` is a frame, or an array of numbers. `y` is (n,) or (n, statistics), and finite."""
        frame = self._frame(X, reset=True)
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y", estimator=self)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        check_consistent_length(frame, y, weights)
        self.declarations_, self._columns = self._declared(frame)
        frame = self._configurations(frame)[weights > 0]
        known = self.declarations_.find_metric(self.metric or "") or STANDARD.find_metric(self.metric or "")
        if (count := len(set(configuration_groups(frame)))) < FEWEST_CONFIGURATIONS:
            raise ModelError(too_little(self.metric or "y", count))
        self._output_shape, y = y.shape[1:], y.reshape(len(y), -1)[weights > 0]
        self.scale_ = Scale.of(known or Metric(name="y", min=None), frame, y, self._shapes_values)
        amounts = self.scale_.forward(y, self.scale_.divisor(frame))
        with threadpool_limits(1):
            self.learnt_ = self._learn(
                Examples(self.declarations_, self.scale_.metric, frame, amounts, weights[weights > 0])
            )
        self.settings_ = self.learnt_.settings
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "learnt_")
        frame = self._configurations(self._frame(X, reset=False))
        values = self.scale_.back(predicted(self.learnt_.predictor, frame)[0], self.scale_.divisor(frame))
        return np.clip(values, *self.scale_.bounds(frame)).reshape(-1, *self._output_shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.allow_nan = True
        return tags

    def _learn(self, examples: Examples) -> Learnt:
        raise NotImplementedError

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=float, ensure_all_finite="allow-nan", estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = pd.DataFrame(X)
        if np.isinf(frame.select_dtypes("number").to_numpy(float, na_value=0)).any():
            raise InputError("a parameter cannot be infinite")
        return frame

    def _configurations(self, frame: pd.DataFrame) -> pd.DataFrame:
        return completed(self.declarations_, frame.set_axis(self._columns, axis=1))

    def _declared(self, frame: pd.DataFrame) -> tuple[Declarations, list[str]]:
        """The declarations, and the parameter that each column holds."""
        named = hasattr(self, "feature_names_in_")
        if self.declarations is not None:
            if named:
                return self.declarations, [self.declarations.parameter(name).name for name in frame.columns]
            if frame.shape[1] != len(names := self.declarations.names):
                raise InputError(f"an array needs a column for each of {', '.join(names)}")
            return self.declarations, names
        if not named and _could_be_the_papers(frame):
            frame = frame.set_axis([each.name for each in PAPER_PARAMETERS], axis=1)
        guessed = _guessed_declarations(frame)
        return guessed, guessed.names


def _guessed_declarations(frame: pd.DataFrame) -> Declarations:
    """A parameter for each column: the standard one of its name if the values fit, or else `x0`, `x1` and so on."""
    columns = (column for _, column in frame.items())
    return Declarations(parameters=tuple(_guessed(index, column) for index, column in enumerate(columns)))


def _could_be_the_papers(frame: pd.DataFrame) -> bool:
    """Whether unnamed columns hold only values that the paper's six parameters can take, in their order."""
    if frame.shape[1] != len(PAPER_PARAMETERS) or not all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        return False
    columns = (column.unique().tolist() for _, column in frame.items())
    return all(
        _fits(parameter, value)
        for parameter, values in zip(PAPER_PARAMETERS, columns, strict=True)
        for value in values
    )


def _fits(parameter: Parameter, value: float) -> bool:
    return (parameter.type == "number" or value % 1 == 0) and parameter.refusal(value) is None


def _guessed(index: int, column: pd.Series) -> Parameter:
    if not pd.api.types.is_numeric_dtype(column):
        return Parameter(name=f"x{index}", type="category")
    values = column.dropna().astype(float)
    if column.name in STANDARD.names:
        standard = STANDARD.parameter(str(column.name))
        if all(_fits(standard, value) for value in values.unique().tolist()):
            return standard
    positive = values[values > 0]
    is_wide = (values >= 0).all() and positive.max() >= LOG_SCALE_FACTOR * positive.min()
    # Numbers drawn evenly from 0 to 1 span a large factor too, but most of them lie near the top.
    is_log = is_wide and np.median(positive.unique()) < 0.35 * positive.max()
    return Parameter(name=f"x{index}", scale="log" if is_log else "linear")

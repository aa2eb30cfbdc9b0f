"""The `[tuning]` table of a campaign file. Every key is optional."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from ddsq.spec.settings import Settings
from ddsq.spec.standard import DURATION_SEC
from ddsq.spec.units import PERCENT, quantity

Seconds = Annotated[int, BeforeValidator(DURATION_SEC.checked)]
Percent = Annotated[float, Field(ge=0, lt=100), BeforeValidator(lambda value: quantity(value, PERCENT))]


class Tuning(Settings):
    """How `tune` measures. A duration that is left out follows from the rate and the percentile."""

    screen_sec: Seconds | None = None  #: of a test that looks for settings
    confirm_sec: Seconds | None = None  #: of a test that confirms them
    margin: Percent = 10  #: how far inside each bound a confirming run should be

"""The `[tuning]` table of a campaign file."""

from ddsq.spec.settings import Settings


class Tuning(Settings):
    """How much `ddsq tune` may spend."""

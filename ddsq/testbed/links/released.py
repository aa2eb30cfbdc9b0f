"""Which links did more than was asked, in runs that were stored in format 1."""

from ddsq.spec.link import Shaping


def distortion(shaping: Shaping) -> str | None:
    """Why such a run is not to be trusted, or None if its link was faithful."""
    if shaping.rate and len(shaping.configuration) > 1:
        return "the link had a rate beside other impairments, and lost packets instead of holding the sender back"
    if shaping.jitter:
        return "the link's jitter reordered packets, which counts as loss"
    return None

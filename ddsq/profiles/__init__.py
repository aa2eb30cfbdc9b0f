"""A configuration, written in the form that each DDS vendor loads."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ddsq.files import write_whole
from ddsq.spec.configuration import Configuration
from ddsq.spec.units import DURABILITIES

#: Any administratively scoped group would do, but for 239.255.0.1, which discovery uses.
MULTICAST_GROUP = "239.255.1.1"
#: Longer messages no longer fit one UDP datagram with their headers, and are sent in fragments.
FRAGMENTED_ABOVE_BYTES = 63_000


def render_profiles(configuration: Configuration) -> dict[str, str]:
    """The text of each vendor's file, by file name."""
    templates = Environment(
        loader=PackageLoader(__name__),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    values = {
        **configuration._asdict(),
        "reliability": "RELIABLE" if configuration.reliability else "BEST_EFFORT",
        "durability": DURABILITIES[configuration.durability].upper(),
        "outlives_writer": configuration.durability > DURABILITIES.index("transient_local"),
        "fragmented": configuration.datalen_bytes > FRAGMENTED_ABOVE_BYTES,
        "group": MULTICAST_GROUP,
        "load": "Chosen by ddsq for {} B messages, {} publisher(s) and {} subscriber(s).".format(
            *configuration
        ),
    }
    return {
        name.removesuffix(".jinja"): templates.get_template(name).render(values)
        for name in templates.list_templates(["jinja"])
    }


def write_profiles(configuration: Configuration, folder: str | Path) -> list[Path]:
    """Write every vendor's file into `folder`, and return their paths."""
    texts = {Path(folder) / name: text for name, text in render_profiles(configuration).items()}
    for path, text in texts.items():
        write_whole(path, text.encode())
    return list(texts)

"""A first campaign or testbed file."""

from importlib import resources
from pathlib import Path
from string import Template

from ddsq.campaign.campaign import LOCAL
from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.queue.consent import trust_testbed
from ddsq.spec.names import checked_name


def init(path: str | Path | None = None, testbed: bool = False) -> Path:
    """Write a commented file that runs as it is, named after its own stem. It never replaces one.

    The default is `campaign.toml`, or with `testbed`, `testbed.toml`. Raises InputError.
    """
    path = Path(path or ".").expanduser()
    kind = "testbed" if testbed or path.stem == "testbed" else "campaign"
    if path.is_dir():
        path /= kind
    if path.suffix.lower() != ".toml":
        path = path.with_name(f"{path.name}.toml")
    name = checked_name(path.stem)
    if kind == "testbed" and name.lower() == LOCAL:
        raise InputError(f"{LOCAL} is the built-in testbed; choose another name")
    if path.exists():
        raise InputError(f"{path} exists; name another file")
    starter = resources.files("ddsq.api").joinpath(f"starters/{kind}.toml").read_text("utf-8")
    write_whole(path, Template(starter).substitute(name=name).encode())
    if kind == "testbed":
        trust_testbed(path)
    return path

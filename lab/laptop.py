"""A client of the deployment, which reaches it only over TLS."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from lab.manual import ROOT
from lab.terminal import Terminal


def open_laptop(folder: Path, client: Path) -> Terminal:
    """`client` is what `make secrets` wrote. This process's `import ddsq` then uses the deployment too."""
    home = folder / "laptop"
    shutil.copytree(client, home / ".config/ddsq")
    shutil.copytree(ROOT / "data/campaigns", home / "data/campaigns")
    for name in [name for name in os.environ if name.startswith(("DDSQ_", "XDG_"))]:
        del os.environ[name]
    os.environ |= {"HOME": str(home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    terminal = Terminal(["bash", "--norc"], folder / "laptop.log", os.environ | {"TERM": "dumb"})
    terminal.run(f"cd {shlex.quote(str(home))}")
    variable, _, url = (client / "env").read_text().strip().partition("=")
    assert url.startswith("rediss://"), url
    os.environ[variable] = url
    return terminal

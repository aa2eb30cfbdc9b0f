"""ddsq 0.1 itself, out of the repository's history, for tests of what it leaves behind."""

import io
import subprocess
import sys
import tarfile

from tests.support.needs import ROOT, require

COMMIT = "2324ea2"


def released_command(folder):
    """The words that run it, once it has been unpacked in `folder`."""
    archive = subprocess.run(["git", "archive", COMMIT, "ddsq"], cwd=ROOT, capture_output=True)
    require(archive.returncode == 0, f"this checkout lacks commit {COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return ["env", f"PYTHONPATH={folder}", "PYTHONSAFEPATH=1", sys.executable, "-m", "ddsq"]

"""What tests need from the machine. A missing thing skips the test on a laptop and fails it in CI."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REFERENCE = Path(os.environ.get("DDSQ_REFERENCE", ROOT.parent / "shared"))


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

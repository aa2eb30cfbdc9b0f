import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import ddsq
from tests.support.needs import ROOT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    files = [
        path for path in (ROOT / "ddsq").rglob("*") if path.is_file() and "__pycache__" not in path.parts
    ]
    assert {path.relative_to(ROOT).as_posix() for path in files} <= set(zipfile.ZipFile(wheel).namelist())


def test_help_loads_nothing_heavy():
    script = "import sys, ddsq.cli.main; print(*sys.modules)"
    assert not {"pandas", "numpy", "celery", "pydantic", "paramiko"} & set(
        run(sys.executable, "-c", script).split()
    )


def test_the_shell_completes_commands():
    env = {**os.environ, "_DDSQ_COMPLETE": "complete_bash", "COMP_WORDS": "ddsq su", "COMP_CWORD": "1"}
    assert run(Path(sys.executable).with_name("ddsq"), env=env).split() == ["submit", "suggest"]


@pytest.mark.parametrize("name", ddsq.__all__)
def test_each_public_name_is_there_and_documented(name):
    assert getattr(ddsq, name).__doc__


def test_every_dependency_is_pinned_and_the_pi_needs_none_of_its_own():
    def names(lines):
        return {re.match(r"[\w-]+", line)[0] for line in lines if line and not line.startswith("#")}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = names(project["dependencies"])
    assert names((ROOT / "workers/pi/requirements.txt").read_text().splitlines()) < needed
    pinned = names((ROOT / "constraints.txt").read_text().splitlines())
    assert needed | names(project["optional-dependencies"]["dev"]) <= pinned

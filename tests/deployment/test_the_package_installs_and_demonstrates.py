import ast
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
from tests.support.waiting import working_in

LAYERS = [
    {"cli", "__main__"},
    {"api"},
    {"queue"},
    {"report", "autoperf", "importing", "profiles"},
    {"advice"},
    {"models"},
    {"jobs"},
    {"results"},
    {"testbed", "workloads"},
    {"campaign"},
    {"files"},
    {"errors", "__init__"},
]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    """The wheel runs on the tested versions of its dependencies."""
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in run(
        sys.executable, "-c", "import ddsq; print(ddsq.__file__)", cwd=tmp_path, env=env
    )

    said = run(sys.executable, "-m", "ddsq", "demo", cwd=tmp_path, env=env)
    assert re.search(r"Flower: http://127\.0\.0\.1:\d+", said)
    assert "demo finished: 22 done, 0 failed" in said
    assert said.count("predicted (90% interval)") == 2
    assert "of 1 confirmed on the testbed" in said
    assert Path(said.rpartition("Report: ")[2].strip()).stat().st_size > 100_000
    rows = ddsq.load("demo")
    assert len(rows) == 27
    assert ddsq.status("demo").state == "finished"
    assert (rows["avg_throughput_mbps_mean"] > 0).all()
    assert not working_in(tmp_path)


def test_imports_point_one_way_and_only_the_queue_knows_celery_or_redis():
    layer = {name: depth for depth, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "ddsq").rglob("*.py"):
        package = path.relative_to(ROOT / "ddsq").parts[0].removesuffix(".py")
        for module in imports_of(path):
            top, *rest = module.split(".")
            assert package == "queue" or top not in ("celery", "redis", "kombu", "flower"), (path, module)
            if top == "ddsq" and rest:
                assert layer[rest[0]] >= layer[package], (path, module)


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

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ddsq.errors import TestbedError as Unfit
from ddsq.spec.endpoint import EndpointSettings
from ddsq.workloads.dds import participant
from ddsq.workloads.dds.participant import libraries
from ddsq.workloads.registry import built_in_workloads
from tests.dds.measuring import measure
from tests.support.needs import require

ENDPOINT = EndpointSettings(name="here", host="here", python=sys.executable)


def test_the_participant_needs_only_the_standard_library_of_python_3_9():
    for path in Path(participant.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                assert {name.name.split(".")[0] for name in node.names} <= sys.stdlib_module_names
            if isinstance(node, ast.ImportFrom) and not node.level:
                assert node.module.split(".")[0] in sys.stdlib_module_names


def test_cyclone_runs_on_the_systems_library_with_no_compiler(monkeypatch):
    require(libraries.installed(["libddsc.so*"], ["/usr"]), "cyclonedds-dev is not installed")
    monkeypatch.setenv("CYCLONEDDS_HOME", "/usr")
    monkeypatch.setenv("CXX", "false")
    run = measure("cyclone", rate_hz=10, datalen_bytes=100_000, durability=1)
    assert run["delivered_percentage"] == 100
    assert run.version.startswith(libraries.version_of(libraries.installed(["libddsc.so*"], ["/usr"])[0][1]))


def test_installations_at_once_leave_one_whole_binding_which_is_then_kept(tmp_path, monkeypatch):
    _, built = libraries.find_fastdds(os.environ["DDSQ_BINDINGS"], may_build=True)
    compiler = tmp_path / "compiler"  # which gives what the real one gave, in two parts
    compiler.write_text(f"""#!/bin/sh
        for output; do :; done
        head -c 1000 '{built}' >"$output"; sleep 0.5; tail -c +1001 '{built}' >>"$output"
    """)
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.delenv("DDSQ_BINDINGS")
    (cache := tmp_path / "a cache").mkdir()
    workload, environment = built_in_workloads()["fastdds"], {**os.environ, "cache": str(cache)}
    shell = ["sh", "-c", workload.installation(ENDPOINT)]
    builds = [subprocess.Popen(shell, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (build.communicate()[0] for build in builds)
    assert first == second and b"version=" in first
    assert len(list(cache.iterdir())) == 2 and len(list((cache / "bindings").iterdir())) == 1
    assert subprocess.check_output(shell, env={**environment, "CXX": "false"}) == first


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CYCLONEDDS_HOME", str(tmp_path))
    with pytest.raises(Unfit, match="no libddsc under it"):
        measure("cyclone")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match=r"apt install g\+\+"):
        libraries.main("fastdds", str(tmp_path), "--build")
    monkeypatch.setattr(libraries, "prefixes", list)
    with pytest.raises(SystemExit, match=r"apt install libfast(rtps|dds)-dev"):
        libraries.main("fastdds", str(tmp_path))

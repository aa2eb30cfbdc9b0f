import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import ddsq
from tests.support.needs import ROOT


def test_from_a_stuttering_point_cloud_to_a_profile_and_a_gate(cli, tmp_path):
    page = (ROOT / "docs/walkthrough.md").read_text()
    for name, text in re.findall(r"as `(\w+\.toml)`:\n\n```toml\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    *lines, gate = [shlex.split(line) for line in re.findall(r"(?m)^\$ ddsq (.*)", page)]
    printed = {line[0]: cli(*line, cwd=tmp_path, timeout=400).stdout for line in lines}
    assert f"CYCLONEDDS_URI=file://{tmp_path}/qos/cyclonedds.xml" in printed["tune"]
    assert (tmp_path / "cloud.html").stat().st_size > 100_000
    assert ddsq.load("after")["latency_us_50"].median() < ddsq.load("cloud")["latency_us_50"].iloc[0] / 2

    # Other tests share the cores, so either side may really be the slower. The verdict must only be one story.
    done = subprocess.run([sys.executable, "-m", "ddsq", *gate], cwd=tmp_path, capture_output=True, text=True)
    junit = ElementTree.parse(tmp_path / "gate.xml").getroot()
    verdict = done.stdout.splitlines()[-1].split()[0], done.returncode, junit.get("failures") != "0"
    assert "Configurations: 1 in both" in done.stdout
    assert verdict in (("No", 0, False), ("Cannot", 1, False), ("Regression:", 3, True))

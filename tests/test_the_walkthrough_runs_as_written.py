import re
import shlex
from xml.etree import ElementTree

import ddsq
from tests.support.needs import ROOT


def test_from_a_stuttering_point_cloud_to_a_profile_and_a_gate(cli, tmp_path):
    page = (ROOT / "docs/walkthrough.md").read_text()
    for name, text in re.findall(r"as `(\w+\.toml)`:\n\n```toml\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    lines = re.findall(r"(?m)^\$ ddsq (.*)", page)
    printed = {line.split()[0]: cli(*shlex.split(line), cwd=tmp_path, timeout=400).stdout for line in lines}

    assert f"CYCLONEDDS_URI=file://{tmp_path}/qos/cyclonedds.xml" in printed["tune"]
    assert (tmp_path / "cloud.html").stat().st_size > 100_000
    assert (
        ddsq.load("cloud")["latency_us_50"].iloc[0] > 150_000 > ddsq.load("after")["latency_us_99"].median()
    )
    assert "No regression" in printed["compare"]
    assert ElementTree.parse(tmp_path / "gate.xml").getroot().get("failures") == "0"

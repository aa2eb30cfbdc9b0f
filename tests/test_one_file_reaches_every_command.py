"""The manual's example workload is added to a copy of ddsq, and then gains a parameter and a metric."""

import json
import re
import shutil
import subprocess
import sys

import pandas as pd

from tests.support.needs import ROOT

#: In one process, since starting twenty would take most of the time.
DRIVER = """
import json, shlex, sys
from typer.testing import CliRunner
from ddsq.cli.main import app

printed = {}
for line in sys.argv[1:]:
    done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == 0, (line, done.output)
    printed[line.split()[0]] = done.output
print(json.dumps(printed))
"""
CAMPAIGN = (
    'name = "z"\nworkload = "zipper"\nduration_sec = 1\n[space]\ndatalen_bytes = ["1KB", "8KB", "64KB"]\n'
)
LEVEL = 'Parameter(name="level", type="integer", default=6, min=1, max=9, search=(1, 9))'


def run(folder, *lines):
    done = subprocess.run([sys.executable, "-c", DRIVER, *lines], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_a_workload_a_parameter_and_a_metric_each_take_one_file(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    shutil.copytree(ROOT / "ddsq", tmp_path / "ddsq")
    source = re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)[1]
    file = tmp_path / "ddsq/workloads/zipper.py"
    file.write_text(source)
    (tmp_path / "z.toml").write_text(CAMPAIGN)
    printed = run(tmp_path, "doctor local --workload zipper", "submit z.toml")
    assert "zipper" in printed["doctor"]

    source = source.replace("DATALEN_BYTES]", f"DATALEN_BYTES, {LEVEL}]").replace(
        "| gzip", "| gzip -{values['level']}"
    )
    source = source.replace('"higher")]', '"higher"), Metric(name="effort", worse="higher")]')
    file.write_text(source.replace("%d}}", "%d, \\\"effort\\\": {values['level']}}}"))
    (tmp_path / "z.toml").write_text(f"{CAMPAIGN}level = [1, 4, 6, 9]\n")
    (tmp_path / "t.toml").write_text(CAMPAIGN.replace('name = "z"', 'name = "t"\nrequire = ["effort<=2"]'))
    printed = run(
        tmp_path,
        "submit z.toml",
        "export z -o z.csv",
        "import z.csv --name again",
        "compare z again",
        "train z",
        "evaluate z --inside level>=1 --model auto",
        "predict z --datalen-bytes 4KB --level 3",
        "recommend z --require effort<=5 --datalen-bytes 8KB --minimise packed_bytes",
        "capacity z datalen_bytes --require packed_bytes<=10KB",
        "tradeoff z --minimise effort --minimise packed_bytes --datalen-bytes 64KB",
        "suggest z --count 2 --level 1..9 --minimise packed_bytes",
        "report z -o z.html",
        "tune t.toml --json",
    )
    rows = pd.read_csv(tmp_path / "z.csv")
    assert "Queued 9 tests" in printed["submit"]
    assert rows["level"].value_counts().to_dict() == {1: 3, 4: 3, 6: 3, 9: 3}
    assert rows.loc[rows["level"] == 6, "effort"].isna().all()
    for command in ("predict", "recommend", "capacity", "tradeoff", "suggest"):
        assert "level" in printed[command], command
    for command in ("compare", "train", "evaluate", "predict", "recommend", "tradeoff"):
        assert "effort" in printed[command], command
    assert all(word in (tmp_path / "z.html").read_text() for word in ("level", "effort", "packed_bytes"))
    assert re.search(r'"level": 1\b', printed["tune"])

import re

import pytest

import ddsq
from ddsq.campaign.file import read_campaign
from ddsq.errors import InputError
from ddsq.testbed.file import read_testbed


def uncommented(path):
    path.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text()))
    return path


def test_the_first_files_run_together_with_no_question_asked(cli, tmp_path):
    cli("init", cwd=tmp_path)
    cli("init", "--testbed", "bench", cwd=tmp_path)
    file = tmp_path / "campaign.toml"
    file.write_text(
        file.read_text().replace('"local"', '"bench"').replace("duration_sec = 3", "duration_sec = 1")
    )
    assert ddsq.submit(file).done == 2
    assert ddsq.load("campaign")["delivered_percentage"].tolist() == [100, 100]


def test_each_commented_example_is_valid(tmp_path):
    campaign = uncommented(ddsq.init(tmp_path))
    campaign.write_text(campaign.read_text().replace("count = 50", "count = 5"))
    assert list(read_campaign(campaign).topics) == ["lidar", "imu"]
    assert len(read_testbed(uncommented(ddsq.init(tmp_path, testbed=True))).endpoints) == 2


def test_a_file_is_never_replaced(tmp_path):
    (tmp_path / "mine.toml").write_text("precious")
    with pytest.raises(InputError, match="exists"):
        ddsq.init(tmp_path / "mine")
    assert (tmp_path / "mine.toml").read_text() == "precious"

"""`make lab` is too slow for the test suite. These show early that it can still read the pages that it follows."""

import re

from lab.manual import ROOT, apt_packages, blocks, for_debian


def test_each_debian_gets_its_own_fast_dds_package():
    (script,) = blocks("three-pis.md")["1. Each endpoint"]
    common = ["python3", "cyclonedds-dev", "g++"]
    assert apt_packages(for_debian(script, 12)) == [*common, "libfastrtps-dev"]
    assert apt_packages(for_debian(script, 13)) == [*common, "libfastdds-dev"]


def test_the_page_has_the_blocks_that_the_lab_types():
    assert [len(section) for section in blocks("three-pis.md").values()] == [1, 2, 1, 1, 2]
    assert len(blocks("deployment.md")["The server"]) == 1


def test_the_files_that_the_page_names_exist_and_its_campaigns_are_valid(cli):
    page = (ROOT / "docs/three-pis.md").read_text()
    named = set(re.findall(r"(?:data|workers)/[\w/.-]+\w", page))
    assert len(named) == 6 and all((ROOT / each).is_file() for each in named)
    assert "2 tests" in cli("submit", ROOT / "data/campaigns/pis-check.toml", "--dry-run").stdout

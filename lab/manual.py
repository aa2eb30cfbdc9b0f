"""The commands of the manual, read from its pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def blocks(page: str) -> dict[str, list[str]]:
    """The `sh` blocks of a page in docs/, under each of its headings."""
    sections = (ROOT / "docs" / page).read_text().split("\n## ")[1:]
    return {each.partition("\n")[0]: re.findall(r"```sh\n(.*?)```", each, re.DOTALL) for each in sections}


def for_debian(script: str, release: int) -> str:
    """Less the lines whose comment names another release."""
    other = re.compile(rf"#.*Debian (?!{release}\b)")
    return "".join(line for line in script.splitlines(keepends=True) if not other.search(line))


def apt_packages(script: str) -> list[str]:
    lists = re.findall(r"apt(?:-get)? install ([^#\\\n]*)", script)
    return [word for each in lists for word in each.split() if not word.startswith("-")]

"""What a check of a dataset found, and what it did about it."""

from dataclasses import dataclass, field

from ddsq.store.contents import set_aside
from ddsq.store.store import Store


@dataclass
class DamageReport:
    store: Store
    name: str
    mended: list[str] = field(default_factory=list)  #: the damaged files that cost nothing
    problems: list[str] = field(default_factory=list)  #: what could not be mended

    def mend(self, path: str, remedy: str) -> None:
        """Set aside a file that can be made again."""
        self.mended.append(f"{self._set_aside(path)}; {remedy}")

    def give_up(self, path: str, consequence: str) -> None:
        """Set aside a file that nothing can replace."""
        self.problems.append(f"{self._set_aside(path)}; {consequence}")

    def _set_aside(self, path: str) -> str:
        return f"{path} was damaged, and is now in {set_aside(self.store, self.name, path)}"

"""The pages that are open, so that Flower can give each its last state before it ends."""

import asyncio
import time

#: A page asks every two seconds. One that has been silent for this long has gone.
SILENT_SEC = 5
#: The local stack kills a service ten seconds after asking it to end.
LONGEST_FAREWELL_SEC = 8


class Viewers:
    def __init__(self) -> None:
        self.closing = False
        self._heard_at: dict[str, float] = {}

    def hear(self, viewer: str) -> None:
        self._heard_at = {each: at for each, at in self._heard_at.items() if _is_recent(at)}
        self._heard_at[viewer] = time.monotonic()

    def forget(self, viewer: str) -> None:
        self._heard_at.pop(viewer, None)

    async def see_off(self) -> None:
        """Returns once every open page has been told that Flower ends; at once if there is none."""
        self.closing = True
        deadline = time.monotonic() + LONGEST_FAREWELL_SEC
        while any(map(_is_recent, self._heard_at.values())) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)


def _is_recent(moment: float) -> bool:
    return time.monotonic() - moment < SILENT_SEC

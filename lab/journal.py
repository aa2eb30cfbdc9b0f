"""Says what the lab has shown, and when."""

import time

STARTED = time.monotonic()


def say(text: str) -> None:
    minutes, seconds = divmod(round(time.monotonic() - STARTED), 60)
    print(f"{minutes:2}:{seconds:02}  " + text.strip().replace("\n", "\n       "), flush=True)

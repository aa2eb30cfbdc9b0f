"""What a run asks of whoever started it."""

import time


class Supervisor:
    """This one watches nothing and allows everything; the queue's holds the lease."""

    def phase(self, name: str) -> None:
        """Told of each step."""

    def check(self) -> None:
        """Raises AbortedError if the run is known to be unwanted. Never waits."""

    def confirm(self) -> None:
        """Returns only on fresh proof that this run alone may use the testbed; else raises AbortedError."""

    def pause(self, seconds: float) -> None:
        """Sleep, but no longer than the run is wanted."""
        deadline = time.monotonic() + seconds
        self.check()
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
            self.check()

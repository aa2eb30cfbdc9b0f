"""What the lab's machines can reach over HTTP: the cached packages, and a smart plug for each of them."""

import threading
from collections.abc import Callable, Mapping
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from lab import cache
from tests.support.lab import HUB_ADDRESS


def power_cycle_command(name: str) -> str:
    return f"busybox wget -q -O /dev/null {cache.MIRROR}/plugs/{name}"


def serve(plugs: Mapping[str, Callable[[], None]]) -> None:
    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments: object) -> None:
            super().__init__(*arguments, directory=cache.FOLDER)

        def do_GET(self) -> None:
            if not self.path.startswith("/plugs/"):
                return super().do_GET()
            plugs[self.path.removeprefix("/plugs/")]()
            self.send_response(200)
            return self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer((HUB_ADDRESS, cache.MIRROR_PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()

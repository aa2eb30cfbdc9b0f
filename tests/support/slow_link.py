"""A slow link in front of a port on loopback."""

import socket
import threading
import time
from contextlib import suppress

PACKET_BYTES = 4096


class SlowLink:
    """All connections share `mbps` in each direction. It may be changed at any time; None is no limit."""

    def __init__(self, port, mbps=None):
        self.mbps, self._target = mbps, ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._free_at, self._turn = {"up": 0, "down": 0}, threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=(near,), daemon=True).start()

    def _connect(self, near):
        with suppress(OSError), near, socket.create_connection(self._target) as far:
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self._carry, args=(far, near, "down"), daemon=True)
            back.start()
            self._carry(near, far, "up")
            back.join()

    def _carry(self, source, sink, direction):
        with suppress(OSError):
            while data := source.recv(PACKET_BYTES):
                if mbps := self.mbps:
                    with self._turn:
                        start = max(self._free_at[direction], time.monotonic() - 0.01)
                        self._free_at[direction] = arrival = start + len(data) * 8e-6 / mbps
                    time.sleep(max(0, arrival - time.monotonic()))
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

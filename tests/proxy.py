"""A TCP proxy on loopback, which counts what passes and can cut it."""

import socket
import threading
from contextlib import suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Proxy:
    """Stands between a server and those that dial it."""

    def __init__(self, port=None):
        self.behind, self.bytes, self._counting = ("127.0.0.1", port or free_port()), 0, threading.Lock()
        self.listener, self.connections = socket.create_server(("127.0.0.1", 0)), []
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def worker_options(self):
        return ["--listen", f"127.0.0.1:{self.behind[1]}", "--advertise", self.address]

    def cut(self):
        while self.connections:
            with suppress(OSError):
                self.connections.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                caller = self.listener.accept()[0]
                try:
                    ends = caller, socket.create_connection(self.behind)
                except ConnectionError:
                    caller.close()
                    continue
                self.connections += ends
                for direction in (ends, ends[::-1]):
                    threading.Thread(target=self._pump, args=direction, daemon=True).start()

    def _pump(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while content := source.recv(2**18):
                with self._counting:
                    self.bytes += len(content)
                target.sendall(content)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

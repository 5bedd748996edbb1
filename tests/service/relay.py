import select
import socket
import threading
from contextlib import suppress

from sqlalchemy import make_url


class Relay:
    """Stands between the service and the tests' Postgres server, so that a test can cut or freeze the line."""

    def __init__(self, url):
        self._target = make_url(url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self.url = self._target.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        self.mode, self._peers = "down", {}
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self.mode = "closed"
        self._thread.join()
        self._listener.close()

    def _run(self):
        while self.mode != "closed":
            sources = [self._listener] if self.mode == "frozen" else [self._listener, *self._peers]
            for source in select.select(sources, [], [], 0.01)[0]:
                if source is self._listener:
                    client = source.accept()[0]
                    server = socket.create_connection((self._target.host, self._target.port or 5432))
                    self._peers |= {client: server, server: client}
                elif source in self._peers:
                    self._pass_on(source)
            while self._peers and self.mode in ("down", "closed"):
                self._peers.popitem()[0].close()

    def _pass_on(self, source):
        with suppress(OSError):
            if data := source.recv(65536):
                return self._peers[source].sendall(data)
        for end in (source, self._peers[source]):
            self._peers.pop(end).close()

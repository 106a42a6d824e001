"""A loopback HTTP server that receives alerts sent to an Apprise `json://` URL."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cret-hook-key"


class AlertReceiver:
    """Responds with `status`. If that is None, it records the message and never responds."""

    def __init__(self, status=200):
        self.status, self.messages, self.rejected_count = status, [], 0
        self.shutdown_event = threading.Event()
        self._http_server = ThreadingHTTPServer(("127.0.0.1", 0), _AlertHandler)
        self._http_server.receiver = self
        self.url = f"json://user:{SECRET}@127.0.0.1:{self._http_server.server_port}/{SECRET}"

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def __enter__(self):
        threading.Thread(target=self._http_server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown_event.set()
        self._http_server.shutdown()
        self._http_server.server_close()


class _AlertHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        status = receiver.status
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if status in (200, None):
            receiver.messages.append(message)
        else:
            receiver.rejected_count += 1
        if status is None:
            receiver.shutdown_event.wait()
            return
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(self.path.encode())  # Real services also echo the key.

    def log_message(self, *_):
        pass

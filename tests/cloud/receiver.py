"""An HTTP server on loopback that takes webhooks and alerts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

from standardwebhooks import Webhook

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


class Receiver:
    """`status` is what it answers. With None it does not answer until it is stopped.

    For more, replace `answer`, which turns a body into a status and JSON. `settings` go into its table.
    """

    listening: ClassVar = {}  # by address

    def __init__(self):
        self.status, self.requests, self.paths, self.settings = 200, [], [], {}
        self.answer = lambda _: (self.status, None)
        self._stopping = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                status, answer = receiver.take(self.path, dict(self.headers), body)
                if status is None:
                    receiver._stopping.wait()
                    return
                content = b"" if answer is None else json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("content-length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def do_GET(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_):
                pass

        self._server = Server(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"

    def take(self, path, headers, body):
        status, answer = self.answer(body)
        self.paths.append(path)
        if body:  # A sender that is killed may leave only the headers.
            self.requests.append((headers, body, status))
        return status, answer

    def webhooks(self):
        """The bodies that it took, verified."""
        return [
            Webhook(SECRET).verify(body, headers) for headers, body, status in self.requests if status == 200
        ]

    def alerts(self):
        """The lines of the alerts that it took, without their times."""
        messages = [json.loads(body)["message"] for _, body, status in self.requests if status == 200]
        return [line.rpartition(" (")[0] for message in messages for line in message.splitlines()]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self.listening[self.address] = self
        return self

    def __exit__(self, *_):
        del self.listening[self.address]
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

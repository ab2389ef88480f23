"""An HTTP server on a free loopback port, which serves for the length of a `with` block."""

import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LoopbackServer(ThreadingHTTPServer):
    """`faults` are for the next requests, one each; `outage` is for every request."""

    request_queue_size = 256

    def __init__(self, handler, path=""):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}{path}"
        self.requests, self.faults, self.outage = [], deque(), None
        self.busy = self.most_at_once = 0
        self.lock, self.stopping = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def receive(self, request):
        """Record a request, and return the fault that it is due, if any."""
        with self.lock:
            self.requests.append(request)
            return self.faults.popleft() if self.faults else self.outage

    def hold(self, seconds):
        """Keep a request waiting, and count how many wait at once."""
        with self.lock:
            self.busy += 1
            self.most_at_once = max(self.most_at_once, self.busy)
        self.stopping.wait(seconds)
        with self.lock:
            self.busy -= 1


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass

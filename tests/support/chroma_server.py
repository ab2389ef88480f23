"""A real `chroma run` on loopback, and a proxy in front of it that demands a token."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.support.loopback import Handler, LoopbackServer


class ChromaServer:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        chroma = Path(sys.executable).with_name("chroma")
        options = ["--path", self.folder, "--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen([chroma, "run", *options], stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(requests.ConnectionError):
                return requests.get(f"{self.url}/api/v2/heartbeat", timeout=30).raise_for_status()
            time.sleep(0.05)
        raise RuntimeError("The Chroma server did not start.")

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def guarded(url, token):
    """Yield the URL of a proxy for `url`, and the list of the paths that it lets through."""
    paths = []

    class Proxy(Handler):
        def forward(self):
            body = self.read_body()
            status, content = 401, b"Unauthorized"
            if self.headers.get("Authorization") == f"Bearer {token}":
                paths.append(self.path)
                headers = {"Content-Type": "application/json"}
                reply = requests.request(self.command, url + self.path, data=body, headers=headers)
                status, content = reply.status_code, reply.content
            self.send_head(status, {"Content-Length": len(content)})
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = forward

    with LoopbackServer(Proxy) as proxy:
        yield proxy.url, paths

"""A web server on loopback that does what a test tells it to, including going wrong."""

import contextlib
import socket
import struct
import threading
import zlib
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        return body

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, dict(self.headers)))
        fault = server.faults.popleft() if server.faults else server.always
        if fault == "stall":
            server.has_stalled.set()
            server.closing.wait()
        if fault in ("stall", "reset"):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        body = self.answer(fault)
        if fault == "short":
            body, self.close_connection = body[: len(body) // 2], True
        server.sent.append(len(body))
        self.wfile.write(body)

    def answer(self, fault):
        name = unquote(urlsplit(self.path).path).lstrip("/")
        if isinstance(fault, int):
            return self.reply(fault)
        if name in self.server.redirects:
            return self.reply(302, Location=self.server.redirects[name])
        if (data := self.server.files.get(name)) is None:
            return self.reply(404)
        tag = f'"{zlib.crc32(data)}"'
        if fault == "whole" or "Range" not in self.headers:
            return self.reply(200, data, ETag=tag)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        if first >= len(data):
            return self.reply(416, Content_Range=f"bytes */{len(data)}")
        last = min(last, len(data) - 1)
        extent = f"bytes {first}-{last}/{len(data)}"
        return self.reply(206, data[first : last + 1], ETag=tag, Content_Range=extent)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """A fault is a status, "reset", "short", "stall", or "whole" for ignoring the range."""

    request_queue_size = 1024

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.files, self.redirects = {}, {}
        self.faults, self.always = deque(), None  # For the next requests, and then for all.
        self.requests, self.sent = [], []
        self.has_stalled, self.closing = threading.Event(), threading.Event()

    def handle_error(self, *_):
        """Clients hang up when they have had enough."""

    def take_bytes_sent(self):
        sent, self.sent = self.sent, []
        return sum(sent)


@contextlib.contextmanager
def serving(host="127.0.0.1"):
    with Server(host) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()

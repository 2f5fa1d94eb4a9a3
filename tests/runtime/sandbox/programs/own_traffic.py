"""Talks to servers that it starts itself."""

import http.server
import multiprocessing
import os
import socket
import socketserver
import sys
import tempfile
import threading
import urllib.request

import httpx
import pytest
import requests


class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(os.getpid()).encode())

    def log_message(self, *_):
        pass


server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Echo)
url = f"http://localhost:{server.server_port}"
child = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
child.start()
server.server_close()
assert urllib.request.urlopen(url, b"one").read() == b"one"
assert requests.post(url, b"two").content == b"two"
assert httpx.post(url, content=b"three").content == b"three"
assert int(urllib.request.urlopen(f"{url}/never-replayed.png").read()) == child.pid
child.kill()
child.join()
# A program that waits for its server to start must see that it has not.
with pytest.raises(requests.ConnectionError):
    requests.post(url, b"four")
with pytest.raises(ConnectionRefusedError):
    socket.create_connection(server.server_address)

with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
    listener.bind(f"\0own-{threading.get_native_id()}")
    listener.listen()
    client.connect(listener.getsockname())
with socketserver.UnixStreamServer(f"{tempfile.mkdtemp()}/s", Echo) as local:
    threading.Thread(target=local.handle_request).start()
    with httpx.Client(transport=httpx.HTTPTransport(uds=local.server_address)) as client:
        assert client.post("http://localhost/", content=b"five").content == b"five"
with multiprocessing.get_context("fork").Manager() as manager:
    assert manager.list([1])[0] == 1

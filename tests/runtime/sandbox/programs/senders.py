"""Sends something in each of the usual ways, between downloads that leave a connection open."""

import asyncio
import http.client
import socket
import sys
import urllib.request

import aiohttp
import httpx
import pytest
import requests
from huggingface_hub import HfApi

base, tcp_port, udp_port, socket_file = sys.argv[1:]

assert urllib.request.urlopen(f"{base}/get-urllib").read() == b"/get-urllib"
assert urllib.request.urlopen(f"{base}/hooks/secret-path", b"done").status == 200
connection = http.client.HTTPConnection(base.removeprefix("http://"))
for method in "GET", "MOVE", "GET", "DELETE":
    connection.request(method, f"/{method.lower()}-plain")
    assert connection.getresponse().read() == (b"/get-plain" if method == "GET" else b"{}")
with requests.Session() as session:
    assert session.get(f"{base}/get-requests").text == "/get-requests"
    assert session.put(f"{base}/model.pt", iter([b"weights"])).ok
    assert session.get(f"{base}/socket", headers={"Upgrade": "websocket"}).json() == {}
with httpx.Client() as client:
    assert client.get(f"{base}/get-httpx").text == "/get-httpx"
    assert client.patch(f"{base}/run", json={}).json() == {}


async def send_asynchronously():
    async with httpx.AsyncClient() as client:
        assert (await client.get(f"{base}/get-async")).text == "/get-async"
        assert (await client.post(f"{base}/run")).is_success
    async with aiohttp.ClientSession() as session:
        assert await (await session.get(f"{base}/get-aiohttp")).text() == "/get-aiohttp"
        with pytest.raises(aiohttp.ClientConnectionError):
            await session.post(f"{base}/run")
    with pytest.raises(OSError, match="holds back"):
        await asyncio.open_connection("127.0.0.1", int(tcp_port))


asyncio.run(send_asynchronously())

hub = HfApi(endpoint=base, token="unused")
repository = hub.create_repo("team/model", exist_ok=True).repo_id
assert hub.upload_file(path_or_fileobj=b"weights", path_in_repo="model.bin", repo_id=repository).oid

with socket.socket() as tcp:
    assert tcp.connect_ex(("127.0.0.1", int(tcp_port)))
with socket.socket(socket.AF_UNIX) as unix, pytest.raises(OSError, match="holds back"):
    unix.connect(socket_file)
with socket.socket(type=socket.SOCK_DGRAM) as udp:
    assert udp.sendto(b"loss:1", ("127.0.0.1", int(udp_port))) == 6
    udp.connect(("127.0.0.1", int(udp_port)))
    assert udp.getsockname()[0] == "127.0.0.1" and udp.send(b"loss:1") == 6

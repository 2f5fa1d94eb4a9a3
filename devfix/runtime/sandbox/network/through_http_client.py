"""Requests through `http.client`: those of urllib, and so of torch and torchvision, and of urllib3."""

import io
import re
from collections.abc import Callable
from types import ModuleType
from typing import IO, Any

from devfix.common.addresses import Address
from devfix.runtime.core.patches import Function, around, nothing, observe
from devfix.runtime.sandbox.network.answers import made_up
from devfix.runtime.sandbox.network.gate import Access, Gate
from devfix.runtime.sandbox.network.messages import Head, Request
from devfix.runtime.sandbox.network.store import Recording, Store

_REQUEST_HEAD = re.compile(rb"(\S+) (\S+) HTTP/1\.[01]\r\n((?:[^\r\n]+\r\n)*)\r\n")
_LAST_CHUNK = b"\r\n0\r\n\r\n"
_IS_STARTING, _PENDING = "_devfix_is_starting", "_devfix_request"


def install(gate: Gate, store: Store, client: ModuleType) -> None:
    def starting(connection: Any, *_: Any, **__: Any) -> None:
        vars(connection)[_IS_STARTING] = True

    observe(client.HTTPConnection, "putrequest", before=starting)

    def answer_with(connection: Any, replay: _Replay) -> None:
        if connection.sock is not None:
            connection.sock.close()
        connection.sock = replay

    @around("send", client.HTTPConnection)
    def send(original: Function, connection: Any, data: Any) -> None:
        request = _request_in(connection, data) if vars(connection).pop(_IS_STARTING, False) else None
        if request is None:
            if not isinstance(connection.sock, _Replay):
                original(connection, data)
            return
        vars(connection)[_PENDING] = request
        access = Access.OPEN if gate.sends_permitted_request else gate.for_request(request)
        if access is Access.HELD_BACK:
            head, body = made_up(request)
            answer_with(connection, _Replay(head, io.BytesIO(body), nothing))
        elif kept := store.answer(request):
            answer_with(connection, _Replay(kept.head, kept, lambda: store.note_used(kept)))
        else:
            if access is Access.NOBODY_THERE and connection.sock is not None:
                connection.sock.close()  # It was opened for a download.
                connection.sock = None
            with gate.request_permitted(access is Access.OPEN):
                original(connection, data)

    @around("getresponse", client.HTTPConnection)
    def getresponse(original: Function, connection: Any) -> Any:
        request, is_replay = vars(connection).pop(_PENDING, None), isinstance(connection.sock, _Replay)
        response = original(connection)
        if is_replay:
            connection.sock = None  # So that the next request connects.
        elif request is not None and isinstance(response.fp, io.BufferedReader):
            head = Head(response.status, response.reason, response.getheaders())
            if recording := store.record(request, head):
                response.fp = io.BufferedReader(_Tee(response, recording))
        return response


def _request_in(connection: Any, data: Any) -> Request | None:
    """The line and headers of a request are always sent in one piece."""
    found = _REQUEST_HEAD.match(data) if isinstance(data, bytes) else None
    if found is None:
        return None
    method, target, lines = (part.decode("latin-1") for part in found.groups())
    headers = [(name, value) for name, _, value in (line.partition(": ") for line in lines.split("\r\n"))]
    if "://" not in target.partition("?")[0] or target.startswith("/"):  # A proxy is given the whole address.
        tunnel = connection._tunnel_host, connection._tunnel_port
        host = Address(*tunnel) if tunnel[0] else Address(connection.host, connection.port)
        path = target if target.startswith("/") else f"/{target}"
        target = f"{'https' if connection.default_port == 443 else 'http'}://{host}{path}"
    return Request("http.client", method, target, headers)


class _Replay:
    """Stands in for the socket."""

    settimeout = shutdown = close = staticmethod(nothing)

    def __init__(self, head: Head, body: IO[bytes], on_read: Callable[[], None]) -> None:
        self._response = _Response(head, body, on_read)

    def makefile(self, *_: Any) -> io.BufferedReader:
        return io.BufferedReader(self._response)


class _Response(io.RawIOBase):
    def __init__(self, head: Head, body: Any, on_read: Callable[[], None]) -> None:
        self._head, self._body, self._on_read = io.BytesIO(head.encode()), body, on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._head.readinto(buffer):
            return count
        self._on_read()
        return int(self._body.readinto(buffer))

    def close(self) -> None:
        self._body.close()
        super().close()


class _Tee(io.RawIOBase):
    """Records a body, with the framing of its chunks if it has any, as the program reads it."""

    def __init__(self, response: Any, recording: Recording) -> None:
        self._source, self._recording = response.fp, recording
        self._left: int | None = response.length
        self._is_chunked: bool = response.chunked
        self._tail = b""

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._source.fileno())

    def readinto(self, buffer: Any) -> int:
        chunk = self._source.read1(len(buffer))
        buffer[: len(chunk)] = chunk
        self._recording.write(chunk)
        self._tail = (self._tail + chunk[-len(_LAST_CHUNK) :])[-len(_LAST_CHUNK) :]
        if self._left is not None:
            self._left -= len(chunk)
        if self._left == 0 or (self._left is None and not self._is_chunked and not chunk):
            self._recording.finish()
        return len(chunk)

    def close(self) -> None:
        if self._is_chunked and self._tail == _LAST_CHUNK:
            self._recording.finish()
        self._recording.close()
        self._source.close()
        super().close()

"""Requests through httpx, such as those of the Hugging Face Hub."""

from collections.abc import AsyncIterator, Iterator
from types import ModuleType
from typing import Any

from devfix.runtime.core.patches import Function, around
from devfix.runtime.sandbox.network.answers import made_up
from devfix.runtime.sandbox.network.gate import Access, Gate
from devfix.runtime.sandbox.network.messages import Head, Request
from devfix.runtime.sandbox.network.store import Kept, Recording, Store

_CHUNK_BYTES = 65536


def install(gate: Gate, store: Store, httpx: ModuleType) -> None:
    if not hasattr(getattr(httpx, "HTTPTransport", None), "handle_request"):
        return  # A module of the program's own.

    class Replay(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[name-defined, misc]
        def __init__(self, kept: Kept, has_body: bool) -> None:
            self._kept, self._has_body = kept, has_body

        def __iter__(self) -> Iterator[bytes]:
            while self._has_body and (chunk := self._kept.read(_CHUNK_BYTES)):
                store.note_used(self._kept)
                yield chunk

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in self:
                yield chunk

        def close(self) -> None:
            self._kept.close()

        async def aclose(self) -> None:
            self.close()

    class Tee(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[name-defined, misc]
        def __init__(self, source: Any, recording: Recording) -> None:
            self._source, self._recording = source, recording

        def __iter__(self) -> Iterator[bytes]:
            for chunk in self._source:
                self._recording.write(chunk)
                yield chunk
            self._recording.finish()

        async def __aiter__(self) -> AsyncIterator[bytes]:
            async for chunk in self._source:
                self._recording.write(chunk)
                yield chunk
            self._recording.finish()

        def close(self) -> None:
            self._recording.close()
            self._source.close()

        async def aclose(self) -> None:
            self._recording.close()
            await self._source.aclose()

    def response_of(head: Head, stream: Any) -> Any:
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in head.headers]
        extensions = {"reason_phrase": head.reason.encode()}
        return httpx.Response(head.status, headers=headers, stream=stream, extensions=extensions)

    def answer_without_sending(request: Any) -> Any:
        asked = _described(request)
        access = gate.for_request(asked)
        if access is Access.NOBODY_THERE:
            raise httpx.ConnectError("Connection refused", request=request)
        if access is Access.HELD_BACK:
            head, body = made_up(
                asked, request.content if isinstance(request.stream, httpx.ByteStream) else None
            )
            return response_of(head, httpx.ByteStream(body))
        kept = store.answer(asked)
        return kept and response_of(kept.head, Replay(kept, has_body=request.method == "GET"))

    def recorded(request: Any, response: Any) -> Any:
        head = Head(response.status_code, response.reason_phrase, _text(response.headers.raw))
        if recording := store.record(_described(request), head):
            response.stream = Tee(response.stream, recording)
        return response

    @around("handle_request", httpx.HTTPTransport)
    def handle_request(original: Function, transport: Any, request: Any) -> Any:
        if _uses_unix_socket(transport):
            return original(transport, request)
        with gate.request_permitted():
            return answer_without_sending(request) or recorded(request, original(transport, request))

    @around("handle_async_request", httpx.AsyncHTTPTransport)
    async def handle_async_request(original: Function, transport: Any, request: Any) -> Any:
        if _uses_unix_socket(transport):
            return await original(transport, request)
        with gate.request_permitted():
            return answer_without_sending(request) or recorded(request, await original(transport, request))


def _uses_unix_socket(transport: Any) -> bool:
    """The URL then says nothing of where the request goes, and the socket itself is checked."""
    return bool(getattr(getattr(transport, "_pool", None), "_uds", None))


def _described(request: Any) -> Request:
    return Request("httpx", request.method, str(request.url), _text(request.headers.raw))


def _text(headers: list[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]

"""Requests through aiohttp, such as those of fsspec, and so of Hugging Face's `datasets`."""

from types import ModuleType
from typing import Any

from devfix.common.addresses import Address
from devfix.runtime.core.patches import Function, around
from devfix.runtime.sandbox.network.gate import Access, Gate
from devfix.runtime.sandbox.network.messages import Request


def install(gate: Gate, aiohttp: ModuleType) -> None:
    if not hasattr(aiohttp, "BaseConnector"):
        return  # A module of the program's own.

    # Each request and each redirect asks here for a connection, also if it then gets an open one.
    @around("connect", aiohttp.BaseConnector)
    async def connect(original: Function, connector: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(connector, aiohttp.UnixConnector):  # The socket itself is checked.
            return await original(connector, request, *args, **kwargs)
        url = str(request.url)
        access = gate.for_request(Request("aiohttp", request.method, url, list(request.headers.items())))
        if access is Access.HELD_BACK:
            raise aiohttp.ClientConnectionError(
                f"devfix holds back a {request.method} to {Address.of_url(url)}"
            )
        if access is Access.NOBODY_THERE:
            raise aiohttp.ClientConnectorError(request.connection_key, ConnectionRefusedError())
        with gate.request_permitted():
            return await original(connector, request, *args, **kwargs)

"""Requests through urllib3, as of requests and boto3. It may connect before `http.client` sees the method."""

import io
import os
from types import ModuleType
from typing import Any

from devfix.common.addresses import Address
from devfix.runtime.core.patches import Function, around, nothing, replace
from devfix.runtime.sandbox.network.answers import made_up
from devfix.runtime.sandbox.network.gate import Access, Gate
from devfix.runtime.sandbox.network.messages import Request


def install(gate: Gate, urllib3: ModuleType) -> None:
    if not hasattr(urllib3, "HTTPConnectionPool"):
        return  # A module of the program's own.
    if gate.is_sealed:
        # It connects ahead of the request, which may be for a download that was kept.
        replace(urllib3.HTTPSConnectionPool, _validate_conn=nothing)

    @around("urlopen", urllib3.HTTPConnectionPool)
    def urlopen(original: Function, pool: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("body", "headers"), args, strict=False)) | kwargs
        headers = [(os.fsdecode(name), str(value)) for name, value in (given.get("headers") or {}).items()]
        # A proxy is given the whole address.
        whole = f"{pool.scheme}://{Address(pool.host, pool.port)}{url}" if url.startswith("/") else url
        request = Request("urllib3", method, whole, headers)
        access = gate.for_request(request)
        if access is not Access.HELD_BACK:
            with gate.request_permitted(access is Access.OPEN):
                return original(pool, method, url, *args, **kwargs)
        head, body = made_up(request, given.get("body"))
        return urllib3.HTTPResponse(
            io.BytesIO(body),
            headers=dict(head.headers),
            status=head.status,
            reason=head.reason,
            preload_content=given.get("preload_content", True),
            request_method=method,
        )

"""Lets downloads and the run's own traffic through, and holds back everything else.

`gate` decides. `sockets` asks it for each connection that Python makes, and `../kernel` for all others.
The `through_*` modules know a request's method, so they can let a download out and answer an upload.
"""

import functools

from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.sandbox.network import (
    comet,
    sockets,
    through_aiohttp,
    through_http_client,
    through_httpx,
    through_urllib3,
)
from devfix.runtime.sandbox.network.gate import Gate
from devfix.runtime.sandbox.network.store import Store
from devfix.trace.settings import Settings


def install(settings: Settings) -> None:
    gate = Gate(settings)
    store = Store(settings, gate)
    after_import("socket", functools.partial(sockets.install, gate))
    after_import("http.client", functools.partial(through_http_client.install, gate, store))
    after_import("aiohttp", functools.partial(through_aiohttp.install, gate))
    after_import("comet_ml", comet.install)
    for name in "urllib3", "pip._vendor.urllib3":
        after_import(name, functools.partial(through_urllib3.install, gate))
    for name in "httpx", "httpx2":
        after_import(name, functools.partial(through_httpx.install, gate, store))

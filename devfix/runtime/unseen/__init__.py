"""Placements and mismatches that never reach the interceptor, on real and virtual devices alike."""

from typing import TYPE_CHECKING

import torch

from devfix.runtime.unseen import collectives, compiling, generators, loading, parallel

if TYPE_CHECKING:
    from devfix.runtime.session import Session


def install(session: "Session") -> None:
    compiling.install()
    generators.install(session)
    loading.install(session)
    parallel.install(session)
    if torch.distributed.is_available():
        collectives.install(session)

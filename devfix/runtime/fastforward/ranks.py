"""Lets the ranks of a process group agree on a cut. A collective would need them all in the same loop."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch.distributed

from devfix.common import plaindata
from devfix.runtime.fastforward.sites import LoopSite
from devfix.trace.records import Cut


def has_peers() -> bool:
    distributed = torch.distributed
    return distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1


class Board:
    """One loop's file. Each rank notes the pass at which it will look again, and no cut comes before that."""

    def __init__(self, parts_folder: str, site: LoopSite) -> None:
        name = hashlib.sha256(ascii((site.path, site.name)).encode()).hexdigest()[:16]
        self._path = os.path.join(parts_folder, "loops", name)
        self._state: dict[str, Any] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        with open(self._path, "a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            self._state = json.loads(file.read() or '{"next_looks": {}}')
            yield
            file.truncate(0)
            file.write(json.dumps(self._state))

    @property
    def cut(self) -> Cut | None:
        return plaindata.load(Cut, self._state["cut"]) if "cut" in self._state else None

    @property
    def earliest_cut(self) -> int:
        return max(map(int, self._state["next_looks"].values()), default=0)

    def post(self, cut: Cut) -> None:
        self._state["cut"] = plaindata.dump(cut)

    def look_again_at(self, passes: int) -> None:
        self._state["next_looks"][str(os.getpid())] = passes

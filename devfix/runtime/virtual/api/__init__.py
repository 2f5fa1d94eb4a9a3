"""The parts of CUDA that are not tensor operators: `torch.cuda`, storages, DataParallel and NCCL."""

from typing import TYPE_CHECKING

import torch

from devfix.runtime.virtual.api import (
    backends,
    batchnorm,
    comm,
    driver,
    exporting,
    graphs,
    memory,
    nccl,
    random,
    storages,
    streams,
    torchscript,
    unsupported,
)

if TYPE_CHECKING:
    from devfix.runtime.session import Session


def install(session: "Session") -> None:
    """Makes this process see the session's virtual GPUs, and no real one."""
    machine = session.machine
    assert machine is not None
    driver.install(machine)
    random.install(machine)
    storages.install(machine)
    if not machine.count:
        return
    streams.install(session, machine)
    memory.install(machine)
    graphs.install()
    backends.install()
    torchscript.install(machine)
    exporting.install()
    comm.install(session)
    unsupported.install(session.recorder)
    if torch.distributed.is_available():
        nccl.install()
        batchnorm.install()

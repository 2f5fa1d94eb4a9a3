"""The parts of CUDA that are not tensor operators: `torch.cuda`, storages, DataParallel and NCCL."""

import torch

from devfix.runtime.core.private import bindings
from devfix.runtime.session import Session
from devfix.runtime.virtual.api import (
    backends,
    batchnorm,
    comm,
    driver,
    exporting,
    graphs,
    memory_statistics,
    nccl,
    random,
    storages,
    streams,
    torchscript,
    unsupported,
)
from devfix.runtime.virtual.machine import VirtualMachine


def install(session: Session, machine: VirtualMachine) -> None:
    """Makes this process see the session's virtual GPUs, and no real one."""
    driver.install(machine)
    random.install(machine)
    storages.install(machine)
    if not machine.count:
        # torch's compiler imports this from any build that claims to have CUDA.
        bindings.provide(raw_stream=machine.require)
        return
    streams.install(session, machine)
    memory_statistics.install(machine)
    graphs.install()
    backends.install()
    torchscript.install(machine)
    exporting.install()
    comm.install(session)
    unsupported.install(session.recorder)
    if torch.distributed.is_available():
        nccl.install()
        batchnorm.install()

"""The parts of CUDA that are not tensor operators: `torch.cuda`, storages, DataParallel and NCCL."""

import torch

from devfix.runtime.session import Session
from devfix.runtime.virtual.api import (
    backends,
    batchnorm,
    comm,
    driver,
    exporting,
    forks,
    graphs,
    memory_statistics,
    nccl,
    random,
    storages,
    streams,
    unsupported,
)
from devfix.runtime.virtual.machine import VirtualMachine


def install(session: Session, machine: VirtualMachine) -> None:
    """Makes this process see the session's virtual GPUs, and no real one."""
    driver.install(machine)
    forks.install(session, machine)
    random.install(machine)
    storages.install(machine)
    streams.install(session, machine)
    memory_statistics.install(machine)
    graphs.install(machine)
    backends.install()
    exporting.install()
    comm.install(session)
    unsupported.install(session.recorder)
    if torch.distributed.is_available():
        nccl.install()
        batchnorm.install()

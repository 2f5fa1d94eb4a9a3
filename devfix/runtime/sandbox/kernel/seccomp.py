"""Has Linux pause chosen system calls, until another process has said what becomes of each.

This is seccomp's user notification. It needs no privilege, and Linux 5.5. See seccomp_unotify(2).
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from devfix.runtime.sandbox.files import system
from devfix.runtime.sandbox.kernel.libc import forgo_new_privileges, system_call

_MACHINES = ("x86_64", "aarch64")
_ARCHITECTURES = (0xC000003E, 0xC00000B7)
_SECCOMP = (317, 277)
_SET_MODE_FILTER = 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 1 << 2, 1 << 3, 1 << 5
_RECEIVE, _SEND, _SET_FLAGS, _SYNC_WAKE_UP = 0xC0502100, 0xC0182101, 0x40082104, 1
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_CONTINUE = 1
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_PAGE = 4096
_OF_THE_CALLER = {"/proc/self/": "", "/dev/fd/": "fd/", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2"}

HANDOVER_FLAGS = 0x884
"""MSG_DONTROUTE, MSG_EOR and MSG_CONFIRM. Nobody could yet answer the call that sends the listener."""


class Trap(NamedTuple):
    numbers: tuple[int | None, int | None]
    """On x86-64 and on 64-bit Arm, which lacks the older calls."""
    if_any_bit: tuple[int, int] | None = None
    """Pause only if the argument at this position has one of these bits."""
    unless_equal: tuple[int, int] | None = None

    @property
    def number(self) -> int | None:
        return self.numbers[_MACHINES.index(os.uname().machine)]


class Paused(NamedTuple):
    """A system call that waits for its answer."""

    id: int
    thread: int
    number: int
    arguments: tuple[int, ...]

    def read(self, address: int, size: int) -> bytes:
        """The caller's memory. It may give less, where that ends."""
        descriptor = system.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, size, address)
        finally:
            os.close(descriptor)

    def text(self, address: int) -> str:
        return os.fsdecode(self.read(address, _PAGE).partition(b"\0")[0])

    def texts(self, address: int) -> Iterator[str]:
        """Of an array that ends in a null pointer."""
        while address and (pointer := int.from_bytes(self.read(address, 8), sys.byteorder)):
            yield self.text(pointer)
            address += 8

    def absolute(self, path: str, folder: int = -1) -> str:
        """A name for the caller's `path` that means the same here. `folder` is one of its descriptors."""
        own = f"/proc/{self.thread}"
        for prefix, meant in _OF_THE_CALLER.items():
            if path.startswith(prefix):
                return f"{own}/{meant}{path.removeprefix(prefix)}"
        descriptor = ctypes.c_int(folder).value
        start = f"{own}/cwd" if descriptor < 0 else f"{own}/fd/{descriptor}"
        return os.path.join(start, path) if path else start


class Listener:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        with contextlib.suppress(OSError):  # From Linux 6.6 it makes each answer faster.
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    @classmethod
    def received_from(cls, channel: socket.socket) -> "Listener | None":
        descriptors = socket.recv_fds(channel, 1, 1)[1]
        return cls(descriptors[0]) if descriptors else None

    def fileno(self) -> int:
        return self._descriptor

    def receive(self) -> Paused | None:
        """None if the caller has been interrupted or killed since."""
        buffer = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self._descriptor, _RECEIVE, buffer)
        except (FileNotFoundError, InterruptedError):
            return None
        call_id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(buffer)
        return Paused(call_id, thread, number, tuple(arguments))

    def answer(self, call: Paused, error: int | None) -> None:
        """None lets the call run. Otherwise it does nothing, and gives that error, or success for 0."""
        response = struct.pack("=QqiI", call.id, 0, -(error or 0), _CONTINUE if error is None else 0)
        with contextlib.suppress(FileNotFoundError):
            fcntl.ioctl(self._descriptor, _SEND, response)

    def close(self) -> None:
        os.close(self._descriptor)


def is_known_machine() -> bool:
    return sys.platform == "linux" and os.uname().machine in _MACHINES


def install(traps: Iterable[Trap], channel: socket.socket) -> None:
    """Pauses those calls, in this process and all that it starts. The listener goes out through `channel`."""
    machine = _MACHINES.index(os.uname().machine)
    code = b"".join(struct.pack("=HBBI", *each) for each in _filter(traps, _ARCHITECTURES[machine]))
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("@HP", len(code) // 8, ctypes.addressof(buffer))
    forgo_new_privileges()
    flags = _NEW_LISTENER | _SPEC_ALLOW
    try:
        descriptor = system_call(_SECCOMP[machine], _SET_MODE_FILTER, flags | _WAIT_KILLABLE, program)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        descriptor = system_call(_SECCOMP[machine], _SET_MODE_FILTER, flags, program)  # Before Linux 5.19.
    rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor)
    channel.sendmsg([b" "], [rights], HANDOVER_FLAGS)
    os.close(descriptor)


def _filter(traps: Iterable[Trap], architecture: int) -> Iterator[tuple[int, int, int, int]]:
    """Classic BPF: an operation, how far to jump if it holds and if it does not, and a value."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    yield from [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), allow, (_LOAD, 0, 0, 0)]
    for trap in traps:
        steps = [notify]
        if condition := trap.if_any_bit or trap.unless_equal:
            position, value = condition
            test = (_IF_ANY_BIT, 0, 1, value) if trap.if_any_bit else (_IF_EQUAL, 1, 0, value)
            steps = [(_LOAD, 0, 0, 16 + 8 * position), test, notify, allow]
        if trap.number is not None:
            yield from [(_IF_EQUAL, 0, len(steps), trap.number), *steps]
    yield allow

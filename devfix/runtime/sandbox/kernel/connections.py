"""Answers the system calls that connect or send to an address."""

import errno
import os
import socket
import struct
import sys
from collections.abc import Callable

from devfix.common.addresses import Address
from devfix.runtime.sandbox.kernel.seccomp import HANDOVER_FLAGS, Paused, Trap
from devfix.runtime.sandbox.network.gate import Access, Gate
from devfix.runtime.sandbox.network.listeners import Protocol, plain_ip

_MESSAGE_BYTES = 64
_MAX_MESSAGES = 1024
_MAX_ADDRESS_BYTES = 128
_IP_BYTES = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}

Answer = Callable[[Gate, Paused], int | None]


def _connect(gate: Gate, call: Paused) -> int | None:
    return _decide(gate, call, *call.arguments[1:3], sends=False)


def _send_to(gate: Gate, call: Paused) -> int | None:
    return _decide(gate, call, *call.arguments[4:6], sends=True)


def _send_message(gate: Gate, call: Paused, index: int = 0) -> int | None:
    pointer, size = struct.unpack("=QI", call.read(call.arguments[1] + index * _MESSAGE_BYTES, 12))
    return _decide(gate, call, pointer, size, sends=True)


def _send_messages(gate: Gate, call: Paused) -> int | None:
    count = min(call.arguments[2] & 0xFFFFFFFF, _MAX_MESSAGES)
    return next(filter(None, (_send_message(gate, call, index) for index in range(count))), None)


def _absent(gate: Gate, call: Paused) -> int:
    return errno.ENOSYS


ANSWERS: dict[Trap, Answer] = {
    Trap((42, 203)): _connect,
    Trap((44, 206), if_any_bit=(5, 0xFFFFFFFF)): _send_to,
    Trap((46, 211), unless_equal=(2, HANDOVER_FLAGS)): _send_message,
    Trap((307, 269)): _send_messages,
    # io_uring would connect unseen. Its users fall back on plain calls, as they must under Docker.
    Trap((425, 425)): _absent,
}


def _decide(gate: Gate, call: Paused, pointer: int, size: int, *, sends: bool) -> int | None:
    if not pointer or not (size := min(size & 0xFFFFFFFF, _MAX_ADDRESS_BYTES)):
        return None  # It goes where the socket is connected.
    raw = call.read(pointer, size)
    family = int.from_bytes(raw[:2], sys.byteorder)
    if family == socket.AF_UNIX:
        address = Address(_socket_path(call, os.fsdecode(raw[2:])))
        access = gate.to_path(address.host)
        if access is Access.NOBODY_THERE:
            return None
    elif family in _IP_BYTES and not gate.was_checked_in_python(call.thread):
        ip, port = plain_ip(raw[_IP_BYTES[socket.AddressFamily(family)]]), int.from_bytes(raw[2:4])
        address, protocol = Address(str(ip), port), _protocol(call)
        access = gate.to_ip(ip, port, protocol)
        if access is Access.NOBODY_THERE:
            return errno.ECONNREFUSED if protocol == "tcp" else None
        if access is Access.HELD_BACK and protocol == "udp" and not sends:
            return errno.ENETUNREACH  # Not worth a notice: resolvers do this only to sort addresses.
    else:
        return None
    if access is Access.OPEN:
        return None
    gate.hold_back(address, client=os.path.basename(os.readlink(f"/proc/{call.thread}/exe")))
    return errno.ENETUNREACH


def _socket_path(call: Paused, name: str) -> str:
    if name.startswith("\0"):
        return name.replace("\0", "@")
    return os.path.realpath(call.absolute(name.partition("\0")[0]))


def _protocol(call: Paused) -> Protocol:
    name = os.getxattr(call.absolute("", call.arguments[0]), "system.sockprotoname")
    return "tcp" if b"TCP" in name else "udp"

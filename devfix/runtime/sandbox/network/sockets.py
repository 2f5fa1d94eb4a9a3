"""Checks each address that Python's sockets connect or send to."""

import contextlib
import errno
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from devfix.common.addresses import Address
from devfix.runtime.core.patches import Function, around, observe
from devfix.runtime.sandbox.network.gate import Access, Gate, needs_name_server
from devfix.runtime.sandbox.network.listeners import Protocol, plain_ip


def install(gate: Gate, socket: ModuleType) -> None:
    if not hasattr(socket, "getaddrinfo"):
        return  # A module of the program's own.
    names: dict[str, str] = {}
    look_up = socket.getaddrinfo
    internet = socket.AF_INET, socket.AF_INET6

    def check_lookup(host: Any) -> None:
        if gate.is_sealed and needs_name_server(os.fsdecode(host or "")):
            raise socket.gaierror(socket.EAI_NONAME, "devfix holds back name lookups in this run")

    @around("getaddrinfo", socket)
    def getaddrinfo(original: Function, host: Any, *args: Any, **kwargs: Any) -> Any:
        check_lookup(host)
        # To sort its answers, the C library connects to each, and sends nothing.
        with gate.checked_in_python():
            found = original(host, *args, **kwargs)
        names.update((each[4][0], os.fsdecode(host or each[4][0]).lower()) for each in found)
        return found

    def decide(sock: Any, target: Any) -> tuple[Access, Address]:
        if sock.family == socket.AF_UNIX:
            name = os.fsdecode(bytes(target) if isinstance(target, bytearray | memoryview) else target)
            path = name.replace("\0", "@") if name.startswith("\0") else os.path.realpath(name)
            return gate.to_path(path), Address(path)
        is_valid = sock.family in internet and isinstance(target, tuple) and len(target) > 1
        if gate.sends_permitted_request or not is_valid:
            return Access.OPEN, Address("")
        host, port = os.fsdecode(target[0]), target[1]
        spelled = {"": None, "<broadcast>": "255.255.255.255"}.get(host, host)
        check_lookup(spelled)
        ip = plain_ip(look_up(spelled, port, sock.family)[0][4][0])
        protocol: Protocol = "tcp" if sock.type == socket.SOCK_STREAM else "udp"
        name = names.get(host, host.lower() or str(ip))
        return gate.to_ip(ip, port, protocol, name), Address(name, port)

    def let_through(sock: Any) -> contextlib.AbstractContextManager[None]:
        return gate.checked_in_python() if sock.family in internet else contextlib.nullcontext()

    @contextlib.contextmanager
    def connecting(sock: Any, target: Any) -> Iterator[None]:
        access, address = decide(sock, target)
        is_datagram = sock.family in internet and sock.type == socket.SOCK_DGRAM
        if access is not Access.OPEN and not is_datagram:
            raise _refusal(gate, access, address)
        with let_through(sock):
            yield
        if access is Access.HELD_BACK:
            # Connecting sends nothing yet, and is how programs find their own IP address.
            _mute(gate, sock, address)

    @around("connect", socket.socket)
    def connect(original: Function, sock: Any, target: Any) -> None:
        with connecting(sock, target):
            original(sock, target)

    @around("connect_ex", socket.socket)
    def connect_ex(original: Function, sock: Any, target: Any) -> Any:
        try:
            with connecting(sock, target):
                return original(sock, target)
        except socket.gaierror:
            raise
        except OSError as error:
            return error.errno

    def is_dropped(sock: Any, target: Any) -> bool:
        """A datagram may get lost at any time, so the program needs no error."""
        access, address = decide(sock, target)
        if access is Access.HELD_BACK:
            gate.hold_back(address)
        return access is Access.HELD_BACK

    @around("sendto", socket.socket)
    def sendto(original: Function, sock: Any, *args: Any) -> Any:
        if len(args) > 1 and is_dropped(sock, args[-1]):
            return memoryview(args[0]).nbytes
        with let_through(sock):
            return original(sock, *args)

    @around("sendmsg", socket.socket)
    def sendmsg(original: Function, sock: Any, *args: Any) -> Any:
        if len(args) > 3 and args[3] and is_dropped(sock, args[3]):
            return sum(memoryview(each).nbytes for each in args[0])
        return original(sock, *args)

    def listening(_result: object, _earlier: object, sock: Any, *_: Any) -> None:
        if sock.family in internet:
            gate.note_listener(sock.getsockname()[1])

    observe(socket.socket, "listen", after=listening)


def _refusal(gate: Gate, access: Access, address: Address) -> OSError:
    if access is Access.HELD_BACK:
        gate.hold_back(address)
        return OSError(errno.ENETUNREACH, f"devfix holds back connections to {address}")
    number = errno.ENOENT if address.host.startswith("/") else errno.ECONNREFUSED
    return OSError(number, os.strerror(number))


def _mute(gate: Gate, sock: Any, address: Address) -> None:
    import socket

    def drop(_: object, data: Any, *flags: int) -> int:
        gate.hold_back(address)
        return memoryview(data).nbytes

    sock.shutdown(socket.SHUT_WR)
    sock.__class__ = type("socket", (type(sock),), {"__slots__": (), "send": drop, "sendall": drop})

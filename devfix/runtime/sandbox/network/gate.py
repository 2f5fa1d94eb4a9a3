"""Decides which addresses the program may reach, and records what it may not."""

import contextlib
import contextvars
import enum
import os
import re
import threading
from collections.abc import Iterator

from devfix.common.addresses import Address
from devfix.runtime.sandbox.files import system
from devfix.runtime.sandbox.network import listeners
from devfix.runtime.sandbox.network.listeners import IP, Protocol, plain_ip
from devfix.runtime.sandbox.network.messages import Request
from devfix.trace.files import PartWriter
from devfix.trace.records import HeldBack
from devfix.trace.settings import Settings

_DNS_PORT = 53
_IP = re.compile(r"[0-9.]+|.*:.*")
_SYSTEM_SOCKETS = (
    # The C library looks up hosts and users through these.
    *("/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/", "/var/lib/sss/pipes/", "/run/nslcd/"),
    *("/run/avahi-daemon/", "/run/samba/winbindd/"),
    # CUDA needs these to start.
    *("/run/nvidia-", "/tmp/nvidia-mps/", "@nvidia", "@cuda-"),
)
_sends_permitted_request = contextvars.ContextVar("sends_permitted_request", default=False)


class Access(enum.Enum):
    OPEN = enum.auto()
    NOBODY_THERE = enum.auto()
    """It is refused as it would be anyway. A process of the run may be about to listen there."""
    HELD_BACK = enum.auto()


def needs_name_server(host: str) -> bool:
    return host.lower() not in ("", "localhost", os.uname().nodename.lower()) and not _IP.fullmatch(host)


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.network_folder
        self._server = settings.server_pid
        self.is_sealed = settings.is_sealed
        self._allowed = [Address.parse(each) for each in settings.allowed_addresses]
        self._open_sockets: tuple[str, ...] = (*_SYSTEM_SOCKETS, f"{settings.work_folder}/")
        if folder := os.environ.get("CUDA_MPS_PIPE_DIRECTORY"):
            self._open_sockets += (f"{os.path.realpath(folder)}/",)
        self._writer = PartWriter(settings.parts_folder)
        self._resolved: dict[str, set[IP]] = {}
        self._own: dict[tuple[IP, int, Protocol], tuple[str, str]] = {}
        """Each of the run's listeners that was reached, with its inode and a descriptor that holds it."""
        self._recorded: set[HeldBack] = set()

    def to_ip(self, ip: IP, port: int, protocol: Protocol, name: str = "") -> Access:
        """`name` is what the program looked up to get there, if that is known."""
        spellings = Address(name, port), Address(str(ip), port)
        is_lookup = port == _DNS_PORT and not self.is_sealed
        if not port or is_lookup or any(each.is_among(self._allowed) for each in spellings):
            return Access.OPEN
        access = self._to_this_machine(ip, port, protocol) if listeners.is_local(ip) else Access.HELD_BACK
        return Access.OPEN if access is not Access.OPEN and self._is_allowed_by_name(ip, port) else access

    def to_path(self, path: str) -> Access:
        """A Unix socket, by its real path or as `@name`."""
        if path.startswith(self._open_sockets) or Address(path).is_among(self._allowed):
            return Access.OPEN
        inodes = listeners.at_path(path)
        if not (inodes or os.path.exists(path)):
            return Access.NOBODY_THERE
        return (
            Access.OPEN
            if inodes and inodes <= listeners.held_below(self._server).keys()
            else Access.HELD_BACK
        )

    def for_request(self, request: Request) -> Access:
        """Records the request if it is held back."""
        address = Address.of_url(request.url)
        if request.only_reads or address.is_among(self._allowed):
            return Access.OPEN
        accesses = {self.to_ip(ip, address.port or 0, "tcp") for ip in self._look_up(address.host)}
        if accesses and Access.HELD_BACK not in accesses and address.port != _DNS_PORT:
            return Access.OPEN if Access.OPEN in accesses else Access.NOBODY_THERE
        self.hold_back(address, "WebSocket" if request.get("upgrade") else request.method.upper())
        return Access.HELD_BACK

    def is_own(self, url: str) -> bool:
        """Whether a process of the run serves it. No other machine's name is looked up for that."""
        address = Address.of_url(url)
        if needs_name_server(address.host):
            return False
        local = filter(listeners.is_local, self._look_up(address.host))
        return any(self._to_this_machine(ip, address.port or 0, "tcp") is Access.OPEN for ip in local)

    def hold_back(self, address: Address, request: str = "", client: str = "") -> None:
        record = HeldBack(str(address), request, client)
        if record not in self._recorded:
            self._recorded.add(record)
            self._writer.write(record)

    def note_listener(self, port: int) -> None:
        """For systems that have no table of who listens where."""
        with contextlib.suppress(OSError):
            system.mkdir(f"{self._folder}/listens-{port}")

    @contextlib.contextmanager
    def request_permitted(self, is_permitted: bool = True) -> Iterator[None]:
        """Lets this thread or task connect wherever its request leads, such as to a proxy.

        A sealed run never may, so it gets only the downloads that were kept.
        """
        token = _sends_permitted_request.set(is_permitted and not self.is_sealed)
        try:
            yield
        finally:
            _sends_permitted_request.reset(token)

    @property
    def sends_permitted_request(self) -> bool:
        return _sends_permitted_request.get()

    @contextlib.contextmanager
    def checked_in_python(self) -> Iterator[None]:
        """Tells the kernel's monitor, which is another process, not to stop this thread."""
        mark = f"{self._folder}/thread-{threading.get_native_id()}"
        with contextlib.suppress(OSError):
            system.mkdir(mark)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                system.rmdir(mark)

    def was_checked_in_python(self, thread: int) -> bool:
        return bool(system.mode_of(f"{self._folder}/thread-{thread}"))

    def _to_this_machine(self, ip: IP, port: int, protocol: Protocol) -> Access:
        # Reading the tables takes far longer than a connection.
        if (known := self._own.get((ip, port, protocol))) and listeners.inode_at(known[1]) == known[0]:
            return Access.OPEN
        if inodes := listeners.at_port(ip, port, protocol):
            held = listeners.held_below(self._server)
            if not inodes <= held.keys():
                return Access.HELD_BACK
            self._own[ip, port, protocol] = min(inodes), held[min(inodes)]
            return Access.OPEN
        if not listeners.are_listed():
            return Access.OPEN if system.mode_of(f"{self._folder}/listens-{port}") else Access.HELD_BACK
        # Not left to the system to refuse: a firewall rule may lead on from there, as Docker's do.
        return Access.NOBODY_THERE

    def _is_allowed_by_name(self, ip: IP, port: int) -> bool:
        names = [
            each.host
            for each in self._allowed
            if each.port in (None, port) and not each.is_socket_file and "*" not in each.host
        ]
        return any(
            ip in self._resolved.get(name, ()) or ip in self._look_up(name, anew=True) for name in names
        )

    def _look_up(self, name: str, *, anew: bool = False) -> set[IP]:
        """All that the name has stood for, since a large service gives other addresses each time."""
        import socket

        if anew or name not in self._resolved:
            known = self._resolved.setdefault(name, set())
            with contextlib.suppress(OSError, ValueError):
                known.update(plain_ip(str(each[4][0])) for each in socket.getaddrinfo(name, None))
        return self._resolved[name]

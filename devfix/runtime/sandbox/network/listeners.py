"""Finds out, from Linux's tables of sockets, who listens at an address of this machine."""

import contextlib
import os
import struct
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Literal

from devfix.common.process_tree import descendants

IP = IPv4Address | IPv6Address
Protocol = Literal["tcp", "udp"]
_LISTENING = "0A"


def plain_ip(spelled: str | bytes) -> IP:
    """Without the zone, and as IPv4 if it only maps one."""
    ip = ip_address(spelled.partition("%")[0] if isinstance(spelled, str) else spelled)
    return (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip


def is_local(ip: IP) -> bool:
    import socket

    if ip.is_loopback or ip.is_unspecified or ip.is_multicast or str(ip).endswith(".255"):
        return ip.is_loopback or ip.is_unspecified  # The others can be bound, but reach other machines.
    try:
        with socket.socket(
            socket.AF_INET if ip.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM
        ) as trial:
            trial.bind((str(ip), 0))
    except OSError:
        return False
    return True


def are_listed() -> bool:
    return os.path.exists("/proc/net/tcp")


def at_port(ip: IP, port: int, protocol: Protocol) -> set[str]:
    """The inodes of the sockets that would get what is sent there."""
    found = set()
    for row in (*_rows(protocol), *_rows(f"{protocol}6")):
        host, _, bound_port = row[1].partition(":")
        if int(bound_port, 16) == port and (protocol == "udp" or row[3] == _LISTENING):
            words = struct.unpack(f">{len(host) // 8}I", bytes.fromhex(host))
            bound = plain_ip(struct.pack(f"={len(words)}I", *words))
            takes_all = bound.is_unspecified and bound.version >= ip.version
            if takes_all or bound == ip or (ip.is_unspecified and bound.is_loopback):
                found.add(row[9])
    return found


def at_path(path: str) -> set[str]:
    """The table has a path as it was spelled. A connection that waits to be accepted has the inode 0."""
    named = [(row[6], row[7]) for row in _rows("unix", columns=8) if row[7:] and row[6] != "0"]
    relative = {
        inode for inode, name in named if name[0] not in "/@" and path.endswith(f"/{os.path.basename(name)}")
    }
    return {inode for inode, name in named if name == path} or relative


def held_below(ancestor: int) -> dict[str, str]:
    """The inode of each socket that a process below `ancestor` has open, with the descriptor's path."""
    held: dict[str, str] = {}
    for process in descendants(ancestor):
        folder = f"/proc/{process.pid}/fd"
        with contextlib.suppress(OSError):
            held |= {inode_at(f"{folder}/{each}"): f"{folder}/{each}" for each in os.listdir(folder)}
    return held


def inode_at(descriptor: str) -> str:
    try:
        return os.readlink(descriptor).removeprefix("socket:[").removesuffix("]")
    except OSError:
        return ""


def _rows(table: str, columns: int = 0) -> Iterator[list[str]]:
    with contextlib.suppress(OSError), open(f"/proc/net/{table}", "rb") as file:
        lines = os.fsdecode(file.read()).splitlines()[1:]
        yield from (line.split(maxsplit=columns - 1) for line in lines)

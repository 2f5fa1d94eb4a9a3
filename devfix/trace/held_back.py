"""Puts into words what a run was kept from sending."""

import shlex
from collections.abc import Iterable

from devfix.common.phrases import some_of
from devfix.trace.records import HeldBack

_MOST_ADDRESSES = 10


def notices(records: Iterable[HeldBack]) -> list[str]:
    """One for each address."""
    by_address: dict[str, list[HeldBack]] = {}
    for record in records:
        by_address.setdefault(record.address, []).append(record)
    lines = [_notice(address, tried) for address, tried in by_address.items()]
    if rest := list(by_address)[_MOST_ADDRESSES:]:
        lines[_MOST_ADDRESSES:] = [f"held back what the program sent to {some_of(rest, _MOST_ADDRESSES)}"]
    return lines


def options(records: Iterable[HeldBack]) -> str:
    """The words to add to the command."""
    addresses = list(dict.fromkeys(record.address for record in records))[:_MOST_ADDRESSES]
    return shlex.join(word for address in addresses for word in ("--allow-network", address))


def _notice(address: str, tried: list[HeldBack]) -> str:
    *kinds, last = dict.fromkeys(
        f"a {each.request}" if each.request else f"a connection{f' by {each.client}' * bool(each.client)}"
        for each in tried
    )
    listed = f"{', '.join(kinds)} and {last}" if kinds else last
    return f"held back {listed} to {address}; {options(tried)} permits it"

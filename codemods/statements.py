"""New statements that move a variable, a module or an optimizer's state."""

from .parsed import Edit, ParsedSource, Statement
from .splice import insert_after, insert_before


def rebind_before(source: ParsedSource, at: Statement, name: str, suffix: str) -> list[Edit]:
    return insert_before(source, at, f"{name} = {name}{source.quoted(suffix, at)}")


def rebind_after(source: ParsedSource, at: Statement, name: str, suffix: str) -> list[Edit]:
    return insert_after(source, at, f"{name} = {name}{suffix}")


def move_module_before(source: ParsedSource, at: Statement, module: str, suffix: str) -> list[Edit]:
    return insert_before(source, at, source.quoted(module + suffix, at))


def move_module_after(source: ParsedSource, at: Statement, module: str, suffix: str) -> list[Edit]:
    return insert_after(source, at, source.quoted(module + suffix, at))


def reload_state_after(source: ParsedSource, at: Statement, optimizer: str) -> list[Edit]:
    return insert_after(
        source, at, source.quoted(f"{optimizer}.load_state_dict({optimizer}.state_dict())", at)
    )

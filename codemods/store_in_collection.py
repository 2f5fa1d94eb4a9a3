"""A loop that moves only its own variable is made to move the items of its list or dict."""

import libcst as cst

from .parsed import Edit, ParsedSource
from .splice import own_line, replace, surround
from .syntax import callee, elements, path_text, paths_in, receiver, unused_name


def store_in_collection(source: ParsedSource, transfer: cst.Call) -> list[Edit]:
    loop, line, moved = source.enclosing(transfer, cst.For), own_line(source, transfer), receiver(transfer)
    if loop is None or line is None or not isinstance(moved, cst.Name):
        return []
    statement = line.body[0]
    assigned = (
        [path_text(each.target) for each in statement.targets] if isinstance(statement, cst.Assign) else []
    )
    if (
        source.parent(transfer) is not statement
        or assigned not in ([], [moved.value])
        or isinstance(statement, cst.Return)
    ):
        return []
    end = source.span(line)[1]
    if any(text == moved.value and source.span(node)[0] > end for text, node in paths_in(source, loop.body)):
        return []
    names = [path_text(each) for each in elements(loop.target) or [loop.target]]
    owner = receiver(loop.iter)
    if callee(loop.iter) == "items" and owner and path_text(owner) and names[1:] == [moved.value]:
        return _assign(source, transfer, f"{source.code(owner)}[{names[0]}]")
    if names == [moved.value] and path_text(loop.iter):
        index = unused_name(source, source.scope_of(loop), "i", "index")
        counted = surround(source, loop.target, f"{index}, ", "") + surround(
            source, loop.iter, "enumerate(", ")"
        )
        return counted + _assign(source, transfer, f"{source.code(loop.iter)}[{index}]")
    return []


def _assign(source: ParsedSource, transfer: cst.Call, target: str) -> list[Edit]:
    statement = source.parent(transfer)
    if isinstance(statement, cst.Assign):
        return replace(source, statement.targets[0].target, target)
    return surround(source, transfer, f"{target} = ", "")

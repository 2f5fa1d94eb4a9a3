"""`a = t.numpy()`, where `a` is then written to, works on a copy that goes back into `t`."""

import libcst as cst

from .imports import reference
from .parsed import Edit, ParsedSource, Statement
from .splice import insert_after
from .transfer import append, suffix_to_host


def write_back(
    source: ParsedSource, tensor: cst.BaseExpression, array: str, last_write: Statement
) -> list[Edit]:
    from_numpy, imports = reference(source, "torch.from_numpy", source.statement(tensor))
    back = f"{source.code(tensor)}.copy_({from_numpy}({array}))"
    return imports + append(source, tensor, suffix_to_host()) + insert_after(source, last_write, back)

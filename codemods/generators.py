"""Rewrites of random number generators, and of the calls that draw from them."""

import libcst as cst

from .imports import reference
from .parsed import Edit, ParsedSource
from .splice import add_argument, replace
from .syntax import positional
from .transfer import retarget, to_device


def make_on(source: ParsedSource, constructor: cst.Call, device: str) -> list[Edit]:
    if first := positional(constructor)[:1]:
        return replace(source, first[0], source.quoted(device, constructor))
    return retarget(source, constructor, device)


def draw_on_host(source: ParsedSource, draw: cst.Call, device: cst.BaseExpression) -> list[Edit]:
    """`device` is the call's `device=`, to which the numbers are then moved."""
    return replace(source, device, source.quoted('"cpu"', device)) + to_device(
        source, draw, source.code(device)
    )


def give_to_loader(source: ParsedSource, loader: cst.Call) -> list[Edit]:
    """A generator on the default device, seeded as the program is."""
    generator, imports = reference(source, "torch.Generator", loader)
    default, _ = reference(source, "torch.get_default_device", loader)
    seed, _ = reference(source, "torch.initial_seed", loader)
    return imports + add_argument(source, loader, f"generator={generator}({default}()).manual_seed({seed}())")

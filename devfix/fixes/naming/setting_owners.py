"""Whether `opt.device` can be written at a place: an `opt` may as well be an optimizer."""

import ast

from devfix.analysis.calls import has_stars, keyword, root_name
from devfix.analysis.code import last_name
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.options import NAMES_SETTINGS, options_named, parses_arguments
from devfix.analysis.programs import Project
from devfix.analysis.values.origins import origins_of
from devfix.analysis.variables import is_on_self, writers


def has_setting(project: Project, read: ast.AST) -> bool:
    """The globals of a module and the attributes of `self` are not found by name, so they pass."""
    if not isinstance(read, ast.Attribute) or is_on_self(read) or project.qualified(read):
        return True
    return _is_read_nearby(project, read) or all(
        _provides(project, each, read) for each in origins_of(project, read.value).found
    )


def _is_read_nearby(project: Project, read: ast.Attribute) -> bool:
    """The function reads it from the same object whenever it gets here."""
    code, function, conditions = (
        project.code,
        project.code.scope_of(read),
        set(conditions_of(project.code, read)),
    )

    def binders(at: ast.AST) -> object:
        return writers(code, code.stand_in(root_name(read), at))

    return NAMES_SETTINGS.search(last_name(read.value)) is not None and any(
        ast.unparse(each) == ast.unparse(read)
        and code.scope_of(each) is function
        and binders(each) == binders(read)
        and set(conditions_of(project.code, each)) <= conditions
        and not any(isinstance(around, ast.Try) for around in code.ancestors(each))
        for each in code.named(read.attr, ast.Attribute, function)
    )


def _provides(project: Project, origin: ast.AST, read: ast.Attribute) -> bool:
    stores = (each for each in writers(project.code, read) if isinstance(each, ast.Attribute))
    if any(origin in origins_of(project, each.value).found for each in stores):
        return True
    match origin:
        case ast.Call(ast.Attribute(parser)) if parses_arguments(origin):
            return _has_option(project, parser, read.attr)
        case ast.Call(kind):
            is_default = not (origin.args or has_stars(origin) or keyword(origin, read.attr))
            return is_default and _has_field(project, kind, read.attr)
    return isinstance(origin, ast.Name | ast.Attribute) and _has_field(project, origin, read.attr)


def _has_option(project: Project, parser: ast.expr, name: str) -> bool:
    def makers(node: ast.AST) -> set[object]:
        # A variable that a star import brings has only its name to go by.
        return {each.id if isinstance(each, ast.Name) else each for each in origins_of(project, node).found}

    options = (each for each in options_named(project.code, name) if project.share_program(parser, each.call))
    declaring = (makers(each.parser) for each in options if each.parser)
    return makers(parser) <= set().union(*declaring)


def _has_field(project: Project, kind: ast.AST, name: str) -> bool:
    classes = project.named(last_name(kind), ast.ClassDef, kind) if last_name(kind) else []
    return bool(classes) and all(
        any(
            isinstance(each.ctx, ast.Store) and project.code.parent(each) in owner.body
            for each in project.code.named(name, ast.Name, owner)
        )
        for owner in classes
    )

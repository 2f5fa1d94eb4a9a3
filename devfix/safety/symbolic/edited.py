"""The nodes that hold both versions of the source in one tree."""

import ast


class Shared(ast.expr):
    """Part of both versions of an edit. It is evaluated once, so that both have the same result."""

    _fields = ("value",)
    value: ast.expr

    @classmethod
    def of(cls, value: ast.expr) -> "Shared":
        made = cls.__new__(cls)
        made.value = value
        return made


class Absent(ast.expr):
    """The value of a keyword argument that only the other version has."""


class EditedExpression(ast.expr):
    _fields = ("shared", "old", "new")
    shared: list[Shared]
    old: ast.expr
    new: ast.expr


class EditedStatements(ast.stmt):
    _fields = ("shared", "old", "new")
    shared: list[Shared]
    old: list[ast.stmt]
    new: list[ast.stmt]
    defines = ""
    """The variable for a device that it adds."""

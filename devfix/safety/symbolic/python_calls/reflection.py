"""Functions that look at types and attributes, or look code up by name."""

import functools
from collections.abc import Hashable

from devfix.safety.symbolic.constants import NONE, flag, written
from devfix.safety.symbolic.containers import Builtin, Container
from devfix.safety.symbolic.logic import TRUE
from devfix.safety.symbolic.objects import Instance, Parent, is_instance
from devfix.safety.symbolic.python_calls.registry import ACTIONS, does, first_of
from devfix.safety.symbolic.run import Arguments, Atom, Run, Value, either, exists, just, only
from devfix.safety.symbolic.things import Thing


@does("isinstance")
def _isinstance(run: Run, arguments: Arguments) -> Value:
    def kinds(value: Value) -> list[Hashable]:
        nested = [
            kind
            for atom in value
            if isinstance(atom, Container)
            for each in atom.contents(run)
            for kind in kinds(each)
        ]
        return nested + [
            getattr(atom, "last_name", atom) for atom in value if not isinstance(atom, Container)
        ]

    named = kinds(arguments.get(1) or {})
    if any(isinstance(each, Thing) for each in named):
        return run.unknown("plain")
    return flag(is_instance(run, first_of(arguments), named))


@does("type")
def _type(run: Run, arguments: Arguments) -> Value:
    def kind_of(atom: Atom) -> Value:
        if isinstance(atom, Container):
            return just(Builtin(ACTIONS.get(atom.kind, ACTIONS["list"])))
        return just(atom.kind) if isinstance(atom, Instance) else run.unknown()

    return run.each(first_of(arguments), kind_of)


@does("hasattr")
def _hasattr(run: Run, arguments: Arguments) -> Value:
    name = written(arguments.get(1))
    if not isinstance(name, str):
        return run.unknown("plain")
    return flag(run.test(first_of(arguments), lambda atom: atom.has(run, name)))


@does("getattr")
def _getattr(run: Run, arguments: Arguments) -> Value:
    def look_up(atom: Atom, name: Atom) -> Value:
        text, default = written(just(name)), arguments.get(2)
        if not isinstance(text, str):
            return _any_attribute(run, atom, name)
        has = atom.has(run, text) if default else TRUE
        with run.under(has):
            found = atom.attribute(run, text) if run.here else {}
        return either(has, found, default or {})

    names = arguments.get(1) or {}
    return run.each(first_of(arguments), lambda atom: run.each(names, functools.partial(look_up, atom)))


def _any_attribute(run: Run, atom: Atom, name: Atom) -> Value:
    if isinstance(atom, Instance) and not atom.base:
        own = atom.fields.item(run, just(name))
        methods = [each for kind in atom.kind.lineage for each in kind.members if not each.startswith("__")]
        with run.under(run.logic.fresh()):
            members = [only(atom.member(run, each), run.here) for each in methods]
        return either(exists(atom.fields.entries.get(name, {})), own, run.any_one([own, *members]))
    if isinstance(atom, Parent):
        return atom.attribute(run, "Any")
    if not isinstance(atom, Thing):
        run.escape(just(atom))
    return atom.item(run, just(name)) if isinstance(atom, Thing) else run.unknown()


@does("setattr", "object.__setattr__")
def _setattr(run: Run, arguments: Arguments) -> Value:
    def assign(atom: Atom, name: Atom) -> None:
        text, value = written(just(name)), arguments.get(2) or {}
        if isinstance(text, str):
            atom.set_attribute(run, text, value)
        else:
            (atom.fields if isinstance(atom, Instance) else atom).set_item(run, just(name), value)

    run.each(
        first_of(arguments), lambda atom: run.each(arguments.get(1) or {}, functools.partial(assign, atom))
    )
    return NONE


@does("vars", "dataclasses.asdict")
def _vars(run: Run, arguments: Arguments) -> Value:
    run.is_open |= not arguments.positional
    return run.each(
        first_of(arguments), lambda atom: just(atom.fields if isinstance(atom, Instance) else atom)
    )


@does("globals", "locals", "eval", "exec", "__import__", "hydra.utils.instantiate")
@does("importlib.import_module", "importlib.util.spec_from_file_location")
def _dynamic(run: Run, arguments: Arguments) -> Value:
    run.is_open = True
    run.escape(*arguments.all)
    return run.unknown()

"""`nn.Module`: what moves with one, and what its layers need."""

import dataclasses
import functools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from devfix.safety.symbolic import operators
from devfix.safety.symbolic import torch_names as names
from devfix.safety.symbolic.constants import NONE, Constant, written
from devfix.safety.symbolic.containers import Container, sequence, tuple_of
from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, constant
from devfix.safety.symbolic.memory import Memory
from devfix.safety.symbolic.objects import Instance
from devfix.safety.symbolic.places import Place
from devfix.safety.symbolic.run import (
    Arguments,
    Atom,
    Items,
    Kind,
    Run,
    Value,
    either,
    exists,
    just,
    only,
    union,
    without,
)
from devfix.safety.symbolic.things import MOVES, SETS_MODE, Thing, Weights, destination, tensor

_CASTS = ("half", "bfloat16", "float", "double", "type")
_CONTAINERS = ("Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict")
_NORMS = ("BatchNorm", "SyncBatchNorm", "LayerNorm", "GroupNorm", "RMSNorm")


@dataclass(eq=False)
class Module(Instance):
    layer: str = "Module"
    """The class of `torch.nn` that it is or extends."""
    weights: Value = field(default_factory=dict)
    """One tensor stands for all those of a built-in layer."""
    buffers: dict[Atom, Condition] = field(default_factory=dict)
    children: Container = field(default_factory=lambda: Container("list"))
    forward_hooks: tuple[Value, ...] = ()
    is_hooked: Condition = FALSE
    """Unknown code may then stand between a call and `forward`."""

    # Its parts

    def _parts(self) -> list[Value]:
        return [*self.fields.entries.values(), *self.children.entries.values()]

    def submodules(self) -> Iterator[tuple["Module", Condition]]:
        """Itself first."""
        found = {self: TRUE}
        pending = [(self, TRUE)]
        for module, condition in pending:
            for atom, guard in (each for value in module._parts() for each in value.items()):
                if isinstance(atom, Module) and (more := guard & condition & ~found.get(atom, FALSE)):
                    found[atom] = found.get(atom, FALSE) | more
                    pending.append((atom, more))
        return iter(found.items())

    def parameters(self, run: Run) -> list[Value]:
        found = []
        for module, condition in self.submodules():
            found.append(only(module.weights, condition & constant(not module.layer.endswith("Loss"))))
            for atom, guard in (
                each for value in (*module._parts(), module.base or {}) for each in value.items()
            ):
                if isinstance(atom, Thing) and atom.is_parameter:
                    found.append({atom: guard & condition})
                elif isinstance(atom, Thing) and atom.sort == "any":
                    held = run.once((atom.identity, "parameters"), run.guess) & _is_module(run, atom)
                    found.append(only(tensor(run, atom.place), guard & condition & held))
        return [each for each in found if exists(each) & run.here]

    def buffer_values(self, run: Run, use: str, kind: Kind = "may-corrupt") -> list[Value]:
        """`use` is something that happens to buffers and not to plain attributes."""
        found = []
        for module, condition in self.submodules():
            for name, is_buffer in module.buffers.items():
                run.doubt(is_buffer.changed & condition, f"as a buffer, the tensor would {use}", kind)
                found.append(only(module.fields.entries[name], is_buffer & condition))
        return found

    def contents(self, run: Run) -> Iterable[Value]:
        return [*super().contents(run), *self.parameters(run)]

    def located(self, run: Run) -> Place | None:
        places = [(each.data.place, each.is_given) for each in operators.operands_in(run, self.contents(run))]
        place = run.machine.default
        for each, guard in reversed(places):
            place = each.where(guard, place)
        return place

    def move(self, run: Run, place: Place) -> None:
        for module, condition in self.submodules():
            with run.under(condition):
                module._move_own(run, place)

    def _move_own(self, run: Run, place: Place) -> None:
        for atom, guard in (
            each for value in (*self._parts(), self.weights, self.base or {}) for each in value.items()
        ):
            if isinstance(atom, Thing) and (atom.is_parameter or atom.sort == "any"):
                with run.under(guard & (TRUE if atom.is_parameter else _is_module(run, atom))):
                    atom.move(run, place)
        # A class with its own `_apply` may take any attribute along.
        takes_all = run.once((self, "_apply"), run.guess) if self.kind.find("_apply") else FALSE
        for name, value in list(self.fields.entries.items()):
            with run.under(self.buffers.get(name, FALSE) | takes_all):
                if run.here:
                    moved = {
                        (atom.copied_to(run, place) if isinstance(atom, Thing) else atom): guard
                        for atom, guard in value.items()
                    }
                    self.fields.entries[name] = run.store(value, moved)

    # Attributes

    def inherited(self, run: Run, name: str) -> Value:
        if name == "training":
            return run.once("training", lambda: run.unknown("plain"))
        if self.weights and ("weight" in name or "bias" in name):
            return self.weights
        if (
            self.layer not in names.LAYERS_WITHOUT_WEIGHTS
            and name not in ("device", "module")
            and not self.base
        ):
            return run.once((self, name), run.unknown)
        if name in MOVES or name == "forward" or name.startswith("_"):
            run.escape(just(self))
            return run.unknown()
        return super().inherited(run, name)

    def has(self, run: Run, name: str) -> Condition:
        return TRUE if name in (*MOVES, "forward", "parameters") else super().has(run, name)

    def set_attribute(self, run: Run, name: str, value: Value) -> None:
        if is_buffer := self.buffers.get(Constant(name, str), FALSE):
            with run.under(is_buffer):
                _need_tensor_or_none(run, value)
        if self.weights and name == "weight":
            self.weights = run.store(self.weights, value)
        super().set_attribute(run, name, value)

    def _register_buffer(self, run: Run, name: Value, value: Value) -> None:
        _need_tensor_or_none(run, value)
        for key in name:
            text = written(just(key))
            if isinstance(text, str):
                is_taken = (
                    exists(self.fields.entries.get(key, {})) & ~self.buffers.get(key, FALSE)
                ) | exists(self.kind.find(text))
                run.may_fail(
                    is_taken, f"`{text}` may already be an attribute, and a buffer cannot take its name"
                )
            self.buffers[key] = self.buffers.get(key, FALSE) | run.here
            self.fields.set_item(run, just(key), {})
            self.fields.entries[key] = either(run.here, value, self.fields.entries[key])

    def is_a(self, run: Run, kind: Hashable) -> Condition:
        if kind in ("Module", self.layer):
            return TRUE
        return super().is_a(run, kind)

    def escape(self, run: Run) -> None:
        self.buffer_values(run, "go wherever code that devfix cannot follow sends it")
        # Its parts are moved with it below, and not each to a place of its own.
        for module, condition in self.submodules():
            with run.under(condition):
                run.escape(
                    module.weights,
                    *module.forward_hooks,
                    *(without(each, Module) for each in module._parts()),
                )
                run.later.setdefault(module, functools.partial(module.used_by_anyone, run))
        with run.under(run.guess()):
            self.move(run, run.some_place())

    # Methods

    def inherited_method(self, run: Run, name: str, arguments: Arguments) -> Value:
        first, second = arguments.get(0, "name") or {}, arguments.get(1, "tensor", "module", "param") or NONE
        match name.removeprefix("named_"):
            case "__init__" if not self.base:
                self._build(run, arguments)
            case "__call__":
                return self._call(run, arguments)
            case "forward" if not self.base:
                return self._forward(run, arguments)
            case "to" | "cuda" | "cpu" | "to_empty":
                self._move_by(run, "to" if name == "to_empty" else name, arguments)
            case _ if name in _CASTS:
                self.buffer_values(run, "be cast here", "corrupts")
            case "share_memory":
                self.buffer_values(run, "be shared here")
                operators.need_host(run, self.parameters(run), is_sure=False)
            case _ if name in SETS_MODE:
                pass
            case "register_buffer":
                self._register_buffer(run, first, second)
            case "add_module" | "register_module" | "register_parameter":
                holder = self.children if self.layer == "Sequential" else self.fields
                holder.add(run, [second]) if holder.kind == "list" else holder.set_item(run, first, second)
            case "parameters" | "buffers" | "modules" | "children":
                return self._listing(run, name)
            case "state_dict":
                tensors = [*self.parameters(run), *self._saved_buffers(run)]
                entries = {
                    next(iter(run.once((self, "key", i), lambda: run.unknown("plain")))): each
                    for i, each in enumerate(tensors)
                }
                return just(Container("dict", entries))
            case "load_state_dict" if "assign" not in arguments.named:
                operators.read(run, arguments.all)
                return run.unknown("plain")
            case "apply":
                for module, condition in self.submodules():
                    with run.under(condition):
                        run.call(first, Arguments([just(module)]))
            case (
                "__getitem__"
                | "__setitem__"
                | "append"
                | "extend"
                | "insert"
                | "update"
                | "items"
                | "values"
                | "keys"
            ) if self.layer in _CONTAINERS:
                return self._as_container(run, name, arguments)
            case "register_forward_hook" if len(arguments.all) == 1:
                self.forward_hooks += (run.store(None, arguments.all[0]),)
                return run.unknown("plain")
            case _ if name.startswith("register_"):
                self.is_hooked |= run.here
                return Atom.call(self, run, arguments)
            case _ if self.base:
                return super().inherited_method(run, name, arguments)
            case "flatten_parameters" | "reset_parameters":
                pass
            case _:
                return Atom.call(self, run, arguments.after(just(self)))
        return just(self)

    def _move_by(self, run: Run, method: str, arguments: Arguments) -> None:
        named = arguments.get(0, "device")
        names_none = run.test(named, lambda atom: atom.as_target(run).is_absent) if named else TRUE
        if method == "to":
            may_cast = run.test(named or {}, lambda atom: atom.is_a(run, "dtype") | atom.is_a(run, "Tensor"))
            with run.under(TRUE if arguments.get(1, "dtype") else may_cast):
                self.buffer_values(run, "be cast here")
        place = destination(run, method, arguments, run.machine.default)
        with run.under(~names_none if method == "to" else TRUE):
            self.move(run, place)

    def _saved_buffers(self, run: Run) -> list[Value]:
        """A buffer that an edit makes is never saved."""
        return [
            only(module.fields.entries[name], is_buffer.old & condition)
            for module, condition in self.submodules()
            for name, is_buffer in module.buffers.items()
        ]

    def _listing(self, run: Run, method: str) -> Value:
        match method.removeprefix("named_"):
            case "parameters":
                values = self.parameters(run)
            case "buffers":
                values = self.buffer_values(run, "be listed here")
            case "modules":
                values = [{module: condition} for module, condition in self.submodules()]
            case _:
                values = [{a: g for a, g in each.items() if a.is_a(run, "Module")} for each in self._parts()]
        if not method.startswith("named_"):
            return just(Weights(values))
        pairs = [only(tuple_of(run, run.unknown("plain"), each), exists(each)) for each in values]
        return sequence(run, "list", Items(pairs, is_exact=False))

    def _as_container(self, run: Run, method: str, arguments: Arguments) -> Value:
        if method == "__setitem__":
            self.children.set_item(run, *arguments.positional)
            return NONE
        if method != "__getitem__":
            return self.children.call_method(run, method, arguments)

        def wrapped(atom: Atom) -> Value:
            is_slice = isinstance(atom, Container)
            return just(
                dataclasses.replace(self, children=atom) if isinstance(atom, Container) and is_slice else atom
            )

        return run.each(self.children.item(run, arguments.positional[0]), wrapped)

    def items(self, run: Run) -> Items:
        return self.children.items(run) if self.layer in _CONTAINERS else super().items(run)

    def _build(self, run: Run, arguments: Arguments) -> None:
        layer, first = self.layer, arguments.get(0) or {}
        if layer in _CONTAINERS:
            self._fill_container(run, arguments)
        elif layer.endswith("Loss"):
            given = operators.operands_in(run, arguments.all)
            held = [only(just(_as_parameter(run, each.data.place)), each.is_tensor) for each in given]
            self.weights = run.store(self.weights, run.any_one(held))
        elif layer not in names.LAYERS_WITHOUT_WEIGHTS and "Pool" not in layer and "Pad" not in layer:
            is_plain_norm = layer.startswith(_NORMS) and len(arguments.all) <= 1 + layer.startswith("Group")
            is_sure = layer in names.LAYERS_WITH_WEIGHTS or is_plain_norm or layer.startswith("Transformer")
            inner = next(
                (place for atom in first if isinstance(atom, Module) and (place := atom.located(run))), None
            )
            place = run.target(arguments.get(None, "device"), inner or run.machine.default)
            run.draw(place)
            self.weights = {_as_parameter(run, place): TRUE if is_sure else run.guess()}

    def _fill_container(self, run: Run, arguments: Arguments) -> None:
        first = arguments.get(0, "modules") or {}
        self.children.born = run.here
        if self.layer.endswith("Dict"):
            self.children.kind = "dict"
            self.children.update(run, arguments)
        elif self.layer != "Sequential":
            self.children.call_method(run, "extend", Arguments([first]))
        elif any(isinstance(atom, Container) for atom in first):
            self.children.call_method(run, "extend", Arguments([run.call_method(first, "values")]))
        else:
            self.children.add(run, arguments.positional, is_exact=not arguments.spread)

    def _call(self, run: Run, arguments: Arguments) -> Value:
        if self.is_hooked & run.here:
            with run.under(run.logic.fresh()):
                run.escape(*arguments.all, self.call_method(run, "forward", arguments), *self.forward_hooks)
            return run.unknown()
        result = self.call_method(run, "forward", arguments)
        for hook in self.forward_hooks:
            # It may have been removed by now.
            with run.under(is_called := exists(hook) & run.logic.fresh()):
                given = run.call(hook, Arguments([just(self), tuple_of(run, *arguments.positional), result]))
                is_replaced = is_called & run.test(given, lambda atom: ~atom.is_a(run, "NoneType"))
            result = either(is_replaced, given, result)
        return result

    def _forward(self, run: Run, arguments: Arguments) -> Value:
        layer, first = self.layer, arguments.get(0, "input", "src", "query") or {}
        if layer == "Sequential":
            for child in self.children.items(run).values:
                with run.under(exists(child)):
                    first = either(exists(child), run.call(child, Arguments([first])), first)
            return first
        if layer in ("Identity", "Module"):
            return first
        operators.need_tensors(run, arguments.positional[: 2 if layer.endswith("Loss") else 1])
        is_rigid = layer in names.LAYERS_WITH_WEIGHTS or layer in ("CrossEntropyLoss", "NLLLoss")
        strictness: operators.Strictness = (
            "unknown" if layer in names.TAKE_SOME_MIXES else "rigid" if is_rigid else "operator"
        )
        reason = operators.LOOKUP if layer.startswith("Embedding") else operators.MIX
        place = operators.meet(run, [self.weights, *arguments.all], strictness, reason).place
        if layer.startswith("Dropout"):
            run.draw(place, is_placed=False)
        is_scalar = run.guess() if layer.endswith("Loss") else FALSE
        return tensor(
            run, place, is_scalar, operators.memory_of(run, first) if layer in names.VIEWS else None
        )


def _need_tensor_or_none(run: Run, value: Value) -> None:
    fits = run.test(value, lambda atom: atom.is_a(run, "Tensor") | atom.is_a(run, "NoneType"))
    run.may_fail(~fits, "a buffer refuses what is no tensor")


def _is_module(run: Run, thing: Thing) -> Condition:
    return thing.is_a(run, "Module") | (thing.is_whole & ~thing.is_tensor)


def _as_parameter(run: Run, place: Place) -> Thing:
    return Thing("tensor", TRUE, place, FALSE, Memory.own(run, is_shared=True), is_parameter=True)


def deep_copy(run: Run, value: Value, made: dict[Atom, Atom] | None = None) -> Value:
    copies = {} if made is None else made

    def copy(atom: Atom) -> Atom:
        if atom not in copies and isinstance(atom, Thing) and atom.sort != "plain":
            atom.memory.read(run)
            copies[atom] = dataclasses.replace(atom, memory=Memory.own(run), parts={})
        elif atom not in copies and isinstance(atom, Container):
            copies[atom] = new = dataclasses.replace(atom, born=run.here)
            new.entries = {key: deep_copy(run, each, copies) for key, each in atom.entries.items()}
        elif atom not in copies and isinstance(atom, Instance):
            copies[atom] = twin = dataclasses.replace(atom)
            for part in dataclasses.fields(atom):
                held = getattr(atom, part.name)
                if isinstance(held, Container):
                    setattr(twin, part.name, copy(held))
                elif part.name in ("weights", "base") and held:
                    setattr(twin, part.name, deep_copy(run, held, copies))
            if isinstance(twin, Module):
                twin.buffers = dict(twin.buffers)
        return copies.get(atom, atom)

    return union({copy(atom): guard} for atom, guard in value.items())

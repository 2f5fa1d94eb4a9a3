"""Data sets and `DataLoader`."""

from dataclasses import dataclass

from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import NONE, Constant
from devfix.safety.symbolic.containers import Container, map_nested, sequence, tuple_of
from devfix.safety.symbolic.logic import FALSE, TRUE
from devfix.safety.symbolic.objects import Instance
from devfix.safety.symbolic.places import CPU
from devfix.safety.symbolic.run import Arguments, Atom, Items, Run, Value, either, just, only
from devfix.safety.symbolic.things import Thing, new_thing, tensor


@dataclass(eq=False)
class Samples(Atom):
    """A data set that torch builds from tensors or from other data sets."""

    parts: list[Value]
    is_of_tensors: bool = False

    def item(self, run: Run, key: Value) -> Value:
        if self.is_of_tensors:
            return tuple_of(run, *(run.item(each, key) for each in self.parts))
        return sample_of(run, run.any_one(self.parts))

    def items(self, run: Run) -> Items:
        draws = [self.item(run, run.unknown("plain")) for _ in range(2)]
        return Items([draws[0], only(draws[1], run.logic.fresh())], is_exact=False)

    def attribute(self, run: Run, name: str) -> Value:
        return tuple_of(run, *self.parts) if name == "tensors" else super().attribute(run, name)

    def escape(self, run: Run) -> None:
        run.escape(*self.parts)


@dataclass(eq=False)
class Loader(Atom):
    arguments: Arguments

    def attribute(self, run: Run, name: str) -> Value:
        return self.arguments.get(0 if name == "dataset" else None, name) or run.unknown("plain")

    def items(self, run: Run) -> Items:
        """It is taken to have at least one batch."""
        return Items([self._batch(run), only(self._batch(run), run.logic.fresh())], is_exact=False)

    def _batch(self, run: Run) -> Value:
        sample = sample_of(run, self.arguments.get(0, "dataset") or run.unknown())
        collate = self.arguments.get(None, "collate_fn") or NONE
        is_default = ~run.truth(collate)
        with run.under(~is_default):
            own = run.call(collate, Arguments([sequence(run, "list", Items([sample], is_exact=False))]))
        batch = either(is_default, map_nested(run, sample, lambda atom: _stacked(run, atom)), own)
        options = (self.arguments.get(None, name) or NONE for name in ("num_workers", "pin_memory"))
        with run.under(run.truth(next(options)) | run.truth(next(options))):
            operators.need_host(run, [sample, batch], is_sure=False)
        return batch

    def escape(self, run: Run) -> None:
        run.escape(*self.arguments.all, self._batch(run))


def sample_of(run: Run, dataset: Value) -> Value:
    def draw(atom: Atom) -> Value:
        if isinstance(atom, Instance) and atom.kind.find("__iter__"):
            return run.any_one(atom.items(run).values)
        return atom.item(run, run.unknown("plain"))

    return run.each(dataset, draw)


def _stacked(run: Run, atom: Atom) -> Value:
    if isinstance(atom, Constant) and not isinstance(atom.value, str):
        return tensor(run, CPU)
    if not isinstance(atom, Thing):
        return just(atom) if isinstance(atom, Instance | Container) else run.unknown("plain")
    if atom.sort in ("tensor", "array"):
        return tensor(run, atom.place)
    # Numbers become tensors, and texts do not.
    made = new_thing(run, "any")
    made.place, made.is_scalar = atom.place, FALSE
    made.is_tensor, made.is_whole = (
        made.is_tensor | atom.is_tensor,
        TRUE if atom.sort == "plain" else atom.is_whole,
    )
    return just(made)

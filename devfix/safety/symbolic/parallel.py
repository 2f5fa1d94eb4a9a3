"""`DataParallel` and `DistributedDataParallel`."""

from dataclasses import dataclass

from devfix.safety.symbolic.constants import NONE, Device, literal
from devfix.safety.symbolic.containers import map_nested, sequence
from devfix.safety.symbolic.logic import TRUE
from devfix.safety.symbolic.modules import Module, deep_copy
from devfix.safety.symbolic.places import Place
from devfix.safety.symbolic.run import Arguments, Atom, Items, Run, Value, either, just
from devfix.safety.symbolic.things import Thing


@dataclass(eq=False)
class Parallel(Module):
    def inherited_method(self, run: Run, name: str, arguments: Arguments) -> Value:
        if name == "__init__":
            return self._wrap(run, arguments)
        if name != "forward":
            return super().inherited_method(run, name, arguments)
        ids = self.own(run, "device_ids")
        is_on_gpus, results = run.truth(ids), []
        with run.under(is_on_gpus):
            results.append(self._on_gpus(run, ids, arguments) if run.here else {})
        with run.under(~is_on_gpus):
            results.append(run.call(self.own(run, "module"), arguments))
        return either(is_on_gpus, *results)

    def _wrap(self, run: Run, arguments: Arguments) -> Value:
        self.set_attribute(run, "module", arguments.get(0, "module") or run.unknown())
        self.set_attribute(run, "output_device", arguments.get(2, "output_device") or NONE)
        ids = arguments.get(1, "device_ids") or NONE
        if self.layer == "DataParallel":
            every = sequence(run, "list", Items([literal(0), literal(1)], is_exact=True))
            ids = either(run.machine.has_gpu, either(run.truth(ids), ids, every), NONE)
        else:
            self.buffer_values(run, "be overwritten on each rank with that of rank 0", "corrupts")
        self.set_attribute(run, "device_ids", ids)
        # With one GPU, the wrapper itself moves the module there.
        with run.under(run.truth(ids) & run.guess() if self.layer == "DataParallel" else ~TRUE):
            if run.here:
                self.move(run, self._first_gpu(run, ids))
        return NONE

    def _first_gpu(self, run: Run, ids: Value) -> Place:
        return run.target(run.item(ids, literal(0)), run.machine.current)

    def _on_gpus(self, run: Run, ids: Value, arguments: Arguments) -> Value:
        primary, module = self._first_gpu(run, ids), self.own(run, "module")
        own = self.located(run) or primary
        run.may_fail(own.differs(primary), "the wrapper needs its module on its first GPU")
        place = primary
        if self.layer == "DataParallel":
            place, module = run.machine.some_gpu().where(run.logic.fresh(), primary), deep_copy(run, module)
            run.call_method(module, "to", Arguments([just(Device(place))]))
        scattered = Arguments(
            [_sent(run, each, place) for each in arguments.positional],
            {name: _sent(run, each, place) for name, each in arguments.named.items()},
            arguments.spread and _sent(run, arguments.spread, place),
        )
        if self.layer != "DataParallel":
            return run.call(module, scattered)
        with run.setting("current", place):
            result = run.call(module, scattered)
        return _sent(run, result, run.target(self.own(run, "output_device"), primary))


def _sent(run: Run, value: Value, place: Place) -> Value:
    def send(atom: Atom) -> Value:
        is_data = isinstance(atom, Thing) and atom.sort in ("tensor", "any")
        return just(atom.copied_to(run, place) if isinstance(atom, Thing) and is_data else atom)

    return map_nested(run, value, send)

"""A name from outside the project: a built-in, or anything that is imported."""

import re
import sys
from collections.abc import Hashable
from dataclasses import dataclass

from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import plain_result
from devfix.safety.symbolic.containers import Container
from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, constant
from devfix.safety.symbolic.modules import Module
from devfix.safety.symbolic.objects import Class, Instance, Parent
from devfix.safety.symbolic.places import CPU
from devfix.safety.symbolic.python_calls import ACTIONS
from devfix.safety.symbolic.run import Arguments, Atom, Items, Run, Target, Value, just, without
from devfix.safety.symbolic.things import Thing, new_thing
from devfix.safety.symbolic.torch_calls import call_torch, new_module
from devfix.safety.symbolic.torch_names import words

HOST_PACKAGES = words("numpy scipy sklearn matplotlib seaborn pandas PIL cv2 librosa h5py")
"""They turn a tensor into an array, for which it must be on the CPU."""
_OF_PLAIN_DATA = (
    *("os", "sys", "math", "time", "datetime", "re", "string", "json", "csv", "argparse", "pathlib", "glob"),
    *("random", "logging", "warnings", "tempfile", "shutil", "io", "statistics", "typing", "yaml"),
)
_TRANSFORMERS_MODEL = re.compile(
    r"transformers\.\w+(Model|(?<!Collator)For[A-Z]\w+)(\.from_(pretrained|config))?"
)
_ADD_NOTHING = ("object", "ABC", "Generic", "Protocol", "Dataset", "IterableDataset")
_NUMPY_VIEWS = words("asarray ascontiguousarray reshape ravel transpose squeeze expand_dims flip")
_NUMPY_WRITERS = ("copyto", "put", "putmask", "place", "fill_diagonal", "shuffle", "at", "nan_to_num")
_NUMPY_UNARY = words("""
    abs absolute negative sign rint floor ceil trunc sqrt square exp log log1p log2 log10 sin cos tanh
    reciprocal
""")


@dataclass(frozen=True)
class Imported(Parent):
    name: str
    """In full, as in `torch.nn.Linear`."""

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def _package(self) -> str:
        return self.name.partition(".")[0]

    def _as_data(self, run: Run) -> Atom:
        """If it is used as a value, such as `sys.argv`, and not called."""
        is_plain = self._package in (*_OF_PLAIN_DATA, *HOST_PACKAGES, "torch")
        [atom] = run.once(self, lambda: run.unknown("plain" if is_plain else "any"))
        return atom

    def attribute(self, run: Run, name: str) -> Value:
        return just(Imported(f"{self.name}.{name}"))

    def item(self, run: Run, key: Value) -> Value:
        return just(self) if self._package == "typing" else self._as_data(run).item(run, key)

    def items(self, run: Run) -> Items:
        return self._as_data(run).items(run)

    def truth(self, run: Run) -> Condition:
        return FALSE if self.name == "typing.TYPE_CHECKING" else self._as_data(run).truth(run)

    def is_a(self, run: Run, kind: Hashable) -> Condition:
        return constant(kind == "dtype") if self._package == "torch" else self._as_data(run).is_a(run, kind)

    def as_target(self, run: Run) -> Target:
        if self._package != "torch":
            return self._as_data(run).as_target(run)
        if self.name.startswith("torch.cuda."):
            return Target(run.machine.current, run.machine.has_gpu)
        return Target(CPU, is_absent=constant(not self.name.endswith("Tensor")))

    def new_instance(self, run: Run, kind: Class) -> Instance | None:
        kind.is_record |= self.last_name == "NamedTuple"
        if self.last_name in (*_ADD_NOTHING, "NamedTuple"):
            return None
        if self._package == "torch" and (module := new_module(self.name.removeprefix("torch."), kind)):
            return module
        # A class of another library may well be a module.
        base = run.unknown()
        for each in base:
            assert isinstance(each, Thing)
            each.is_tensor = FALSE
        is_module = self._package not in (*sys.stdlib_module_names, "torch") and "." in self.name
        return Module(kind, base) if is_module else Instance(kind, base)

    def call(self, run: Run, arguments: Arguments) -> Value:
        package = self._package
        if action := ACTIONS.get(self.name):
            return action(run, arguments)
        if package == "torch":
            found = call_torch(run, self.name.removeprefix("torch."), arguments)
            if found is not None:
                return found
        if package in HOST_PACKAGES:
            return self._on_host(run, arguments)
        if package in _OF_PLAIN_DATA:
            operators.read(run, arguments.all)
            run.escape(*(without(each, Thing) for each in arguments.all))
            is_repeatable = package in ("os", "math") or not arguments.all
            return (
                plain_result(run, self, *arguments.all)
                if is_repeatable and package != "random"
                else run.unknown("plain")
            )
        result = super().call(run, arguments)
        if _TRANSFORMERS_MODEL.fullmatch(self.name):
            return _transformers_model(run, arguments)
        for atom in (atom for each in arguments.all for atom in each if isinstance(atom, Module)):
            # A wrapper or a dispatcher may put hooks on its layers, which move what goes in and out.
            if any(word in self.last_name.lower() for word in ("dispatch", "offload", "hook", "shard")):
                for module, condition in atom.submodules():
                    module.is_hooked |= condition & run.here
        return result

    def _on_host(self, run: Run, arguments: Arguments) -> Value:
        name, first = self.last_name, arguments.get(0) or {}
        # Some functions of NumPy call the tensor's own method of that name, and so work on a GPU.
        operators.need_host(run, arguments.all, is_sure=name in ("array", "asarray"))
        run.escape(
            *(
                {
                    a: g
                    for a, g in each.items()
                    if a.is_a(run, "Callable") is not FALSE and not isinstance(a, Thing)
                }
                for each in arguments.all
            )
        )
        # A universal function writes to the argument after its inputs, and OpenCV draws on its first.
        outputs = arguments.positional[1 if name in _NUMPY_UNARY else 2 :] if self._package == "numpy" else []
        writes_first = name in _NUMPY_WRITERS or self._package == "cv2"
        operators.write(
            run,
            [
                *(outputs if name != "where" else []),
                arguments.get(None, "out") or {},
                first if writes_first else {},
            ],
        )
        is_of_number = name in _NUMPY_UNARY and all(
            getattr(each, "sort", "plain") == "plain" and not isinstance(each, Container) for each in first
        )
        if self._package != "numpy" or is_of_number:
            return run.unknown("plain")
        [made] = run.unknown("array")
        if name in _NUMPY_VIEWS and isinstance(made, Thing):
            made.memory = operators.memory_of(run, first)
        return just(made)


def _transformers_model(run: Run, arguments: Arguments) -> Value:
    """Each is a module with parameters and a `device`, which is where it takes its inputs."""
    made = new_thing(run, "any")
    made.is_tensor, made.is_whole = FALSE, TRUE
    made.known_traits = {"NoneType": FALSE} | dict.fromkeys(("Module", "to", ".device", "true"), TRUE)
    if not arguments.spread and not {"device_map", "quantization_config"} & set(arguments.named):
        made.place = run.machine.default
    return just(made)

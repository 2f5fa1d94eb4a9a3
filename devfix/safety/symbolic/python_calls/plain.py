"""Functions that read their arguments, or give them back."""

from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import NONE, plain_result
from devfix.safety.symbolic.containers import Builtin
from devfix.safety.symbolic.logic import FALSE
from devfix.safety.symbolic.python_calls.registry import does, first_of
from devfix.safety.symbolic.run import Arguments, Run, Value, just


@does("print", "len", "str", "repr", "format", "float", "bool", "round", "hash", "id", "open")
@does("callable", "ord", "chr", "divmod", "any", "all")
def _only_reads(run: Run, arguments: Arguments) -> Value:
    operators.read(run, arguments.all)
    return run.unknown("plain")


@does("int")
def _int(run: Run, arguments: Arguments) -> Value:
    return plain_result(run, "int", *arguments.all)


@does("exit", "quit", "sys.exit", "os._exit")
def _exit(run: Run, _: Arguments) -> Value:
    run.here = FALSE
    return NONE


@does(
    "tqdm.tqdm", "tqdm.auto.tqdm", "typing.final", "typing.overload", "typing.override", "abc.abstractmethod"
)
def _same(run: Run, arguments: Arguments) -> Value:
    return first_of(arguments) or run.unknown("plain")


@does("typing.cast")
def _cast(run: Run, arguments: Arguments) -> Value:
    return arguments.get(1) or run.unknown()


@does("functools.wraps")
def _wraps(run: Run, _: Arguments) -> Value:
    return just(Builtin(_same))

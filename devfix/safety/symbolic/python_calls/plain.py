"""Functions that read their arguments, or give them back."""

from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import NONE, flag, plain_result
from devfix.safety.symbolic.containers import Builtin
from devfix.safety.symbolic.logic import FALSE, Condition, any_of, constant
from devfix.safety.symbolic.python_calls.registry import does, first_of
from devfix.safety.symbolic.run import Arguments, Run, Value, exists, just


@does("print", "len", "float", "round", "hash", "id", "open")
@does("callable", "ord", "chr", "divmod")
def _only_reads(run: Run, arguments: Arguments) -> Value:
    operators.read(run, arguments.all)
    return run.unknown("plain")


@does("int")
def _int(run: Run, arguments: Arguments) -> Value:
    return plain_result(run, "int", *arguments.all)


@does("str", "repr", "format")
def _text(run: Run, arguments: Arguments) -> Value:
    operators.read(run, arguments.all)
    return plain_result(run, "text", *arguments.all)


@does("bool")
def _bool(run: Run, arguments: Arguments) -> Value:
    operators.read(run, arguments.all)
    return flag(run.truth(first_of(arguments)))


@does("any")
def _any(run: Run, arguments: Arguments) -> Value:
    return flag(_has_item(run, first_of(arguments), holds=True))


@does("all")
def _all(run: Run, arguments: Arguments) -> Value:
    return flag(~_has_item(run, first_of(arguments), holds=False))


def _has_item(run: Run, items: Value, *, holds: bool) -> Condition:
    values, is_exact = run.items(items)
    operators.read(run, values)
    found = any_of(exists(each) & (run.truth(each) ^ constant(not holds)) for each in values)
    return run.named(found if is_exact else found | run.logic.fresh())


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

"""Where torch's operations put their results, and which of their operands must be together."""

import ast
import re
from collections.abc import Mapping, Sequence

from devfix.analysis.code import last_name
from devfix.analysis.cuda.meetings.facts import Fact, Facts, Value
from devfix.analysis.vocabulary import FACTORIES, words

_KEEPS_SHAPE = words("""
    float double half bfloat16 long int bool byte detach clone contiguous abs exp log sqrt rsqrt sin cos tanh
    sigmoid relu gelu softmax log_softmax square neg triu tril cumsum flip requires_grad_ zero_ fill_ normal_
    uniform_ zeros_like ones_like rand_like randn_like full_like empty_like Variable dropout
""")
_GIVES_DIMENSIONS = words("flatten unsqueeze transpose one_hot chunk split")
_TAKES_SHAPE = words("view reshape expand repeat permute new_zeros new_ones new_full new_empty")
_RESHAPES = _GIVES_DIMENSIONS | _TAKES_SHAPE | words("view_as expand_as t")
_MAY_GIVE_SCALAR = words("sum mean std var norm squeeze argmax argmin max min topk sort unbind")
_GIVES_SEVERAL = words("chunk split topk sort unbind max min")
_ELEMENTWISE = words("""
    add sub mul div pow where masked_fill maximum minimum max min logical_and logical_or logical_xor
""")
_TAKES_NO_SCALAR = {
    **dict.fromkeys(words("gather scatter scatter_add index_select index_add"), (0, 2)),
    **dict.fromkeys(words("mm bmm linear conv1d conv2d conv3d embedding"), (0, 1)),
    **dict.fromkeys(words("matmul cross_entropy nll_loss"), (0, 1)),
}
"""With the positions of the operands of which that is so."""
_MAY_REDUCE = words("matmul cross_entropy nll_loss")
_LAYER = re.compile(r"Linear|Embedding|Conv(Transpose)?\dd|BatchNorm\dd|(Layer|Group)Norm")


def has_weight(layer: ast.Call, called: str) -> bool:
    is_optional = any("affine" in (each.arg or "affine") for each in layer.keywords)
    is_optional |= "Norm" in called and len(layer.args) > 2
    return _LAYER.fullmatch(called.removeprefix("torch.nn.")) is not None and not is_optional


def through_layer(facts: Facts, layer: Value, given: Sequence[Value]) -> Value:
    # A recurrent layer also takes a packed sequence, which has no `device`.
    is_plain = layer.kind == "layer"
    for each in (part for one in given for part in one.items or [one]):
        facts.learn([layer.on_gpu], each.on_gpu)
        facts.learn([each.on_gpu], layer.on_gpu)
        facts.learn([] if is_plain else [each.has_dimensions], each.is_tensor)
    return facts.tensor(layer.on_gpu, has_dimensions=True) if is_plain else Value()


def result_of(
    facts: Facts, call: ast.Call, name: str, given: Sequence[Value], named: Mapping[str, Value], *needs: Fact
) -> Value | None:
    """For a function of torch, or a method, whose receiver is `given` first and `needs` to be a tensor."""
    if "device" in named:
        return None if needs else facts.tensor(named["device"].on_gpu, has_dimensions=has_shape(call))
    if name in FACTORIES and not needs:
        return facts.tensor(has_dimensions=has_shape(call))
    if not given:
        return None
    first, plain = given[0], name.removesuffix("_")
    if name in ("cat", "concat", "stack") and not needs:
        made = facts.tensor(first.items[0].on_gpu if first.items else None, has_dimensions=True)
        for each in first.items:
            facts.learn([made.on_gpu], each.on_gpu, each.is_tensor)
            facts.learn([each.on_gpu], made.on_gpu)
        return made
    if plain in _TAKES_NO_SCALAR or (plain in _ELEMENTWISE and (plain not in _GIVES_SEVERAL or not needs)):
        if plain in _GIVES_SEVERAL and (
            len(given) != 2 or isinstance(call.args[1], ast.Constant | ast.UnaryOp)
        ):
            return None
        if plain in _TAKES_NO_SCALAR:
            sure = [each for index, each in enumerate(given) if index in _TAKES_NO_SCALAR[plain]]
            sure += [named[key] for key in ("index", "target") if key in named]
            facts.learn(needs, *(each.has_dimensions for each in sure))
        if plain == "masked_fill":
            given, named = given[:2], {}  # Its value may be on another GPU.
        keeps = plain not in _MAY_REDUCE | _GIVES_SEVERAL
        return facts.combined([*given, *named.values()], *needs, keeps_dimensions=keeps)
    if name == "nonzero":
        made = facts.part_of(first, Value())
        facts.learn([], made.has_dimensions, is_definition=True)
        # With `as_tuple` it gives one such tensor for each dimension.
        return Value(each=made) if named else made
    if name not in _KEEPS_SHAPE | _RESHAPES | _MAY_GIVE_SCALAR:
        return None
    if not needs:
        facts.learn([], first.is_tensor)
    if name in _KEEPS_SHAPE:
        return first
    # Another object may have a method of this name, and give a tensor.
    made = facts.part_of(first, Value())
    sizes = call.args[0 if needs else 1 :]
    if name in _GIVES_DIMENSIONS or (name in _TAKES_SHAPE and _is_shape(name, sizes)):
        facts.learn([], made.has_dimensions, is_definition=True)
    if name in _RESHAPES - {"split", "flatten", "expand", "view"}:
        facts.learn([made.is_tensor], first.is_tensor)
    return Value(each=made) if name in _GIVES_SEVERAL else made


def has_shape(factory: ast.Call) -> bool:
    name, first = last_name(factory), next(iter(factory.args), None)
    if name not in FACTORIES:
        return False
    if name in ("tensor", "as_tensor", "from_numpy"):
        return isinstance(first, ast.List | ast.ListComp)
    return name == "arange" or _is_shape(name, factory.args)


def _is_shape(function: str, arguments: Sequence[ast.expr]) -> bool:
    """With at least one dimension. A variable may hold `()`."""
    sizes = [each for each in arguments if not isinstance(each, ast.Starred)]
    if any(getattr(each, "elts", ()) for each in sizes):
        return True
    if function == "randint" or function.endswith("full"):
        return False
    return len(sizes) > 1 or any(
        isinstance(each, ast.Constant | ast.UnaryOp) or last_name(each) == "len" for each in sizes
    )

"""Tells which code cannot run without calling torch."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from devfix.analysis.imports import Import, bound_by
from devfix.analysis.parsing import parse_source
from devfix.source.patching import split_cell
from devfix.source.text import Source

_OPERATOR = re.compile(r"torch\.(nn\.functional\.|linalg\.|fft\.|special\.)?(?P<name>[a-z]\w*)")
_NOT_AN_OPERATOR = re.compile(
    r"(set|get|is|are|use|sym|can)_\w+|\w*(seed|_grad|_mode|_types?|info|_shapes)"
    r"|autocast|compile|cond|device|fork|load|numel|save|typename|vmap|wait|while_loop"
    r"|(autocast|clear|compiled|has|import|init|parse)_\w+|\w+_dlpack|frombuffer|dtype|layout|memory_format"
)
_TENSOR_METHODS = {
    *("backward", "bmm", "contiguous", "cpu", "cuda", "detach", "expand_as", "index_select"),
    *("log_softmax", "masked_fill", "masked_fill_", "new_ones", "new_zeros", "permute", "scatter_"),
    *("softmax", "to", "topk", "type_as", "unsqueeze", "view_as"),
}
_PASSIVE_MODULES = {"Identity", "Module", "ModuleList", "ModuleDict", "DataParallel"}
_FIND_LAYERS = {"named_modules", "named_children", "get_submodule"}
_REPLACE_LAYERS = {"setattr", "add_module", "register_module", "set_submodule"}
FACTORIES = frozenset({
    *("zeros", "ones", "empty", "full", "rand", "randn", "randint", "randperm", "arange", "linspace"),
    *("logspace", "eye", "tensor", "as_tensor", "from_numpy", "hann_window", "hamming_window", "Tensor"),
    *("FloatTensor", "LongTensor", "BoolTensor", "ByteTensor", "DoubleTensor", "IntTensor"),
})  # fmt: skip
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Vocabulary:
    """What the names in the traced files stand for."""

    def __init__(self, trees: Mapping[str, ast.Module]) -> None:
        self.imports: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.methods = set(_TENSOR_METHODS)
        self.packages: set[str] = set()
        assignments = []
        words: set[str] = set()
        for path, tree in trees.items():
            imports = self.imports[_file_of(path)]
            for node in ast.walk(tree):
                if isinstance(node, Import):
                    imports.update(bound_by(node))
                    if isinstance(node, ast.Import):
                        self.packages.update(name for name, _ in bound_by(node))
                elif isinstance(node, FUNCTIONS):
                    self.methods.discard(node.name)
                elif isinstance(node, ast.Call):
                    words.add(qualified(node.func, {}).rpartition(".")[2])
                elif isinstance(node, ast.Assign):
                    attributes = (each for each in node.targets if isinstance(each, ast.Attribute))
                    assignments += [(ast.unparse(each), node.value, imports) for each in attributes]
        others = {
            f"self.{name.rpartition('.')[2]}"
            for name, value, imports in assignments
            if not _is_layer(value, imports)
        }
        self.layers = {name for name, _, _ in assignments if name.startswith("self.")} - others
        """Attributes that only ever hold one of torch's own modules."""
        if words & _FIND_LAYERS and words & _REPLACE_LAYERS:
            self.layers = set()


class TensorCode:
    """In one file."""

    def __init__(self, vocabulary: Vocabulary, path: str) -> None:
        self._vocabulary = vocabulary
        self._imports = vocabulary.imports[_file_of(path)]

    def calls_torch(self, node: ast.AST) -> bool:
        """Whether running `node`, or calling it if it is a function, cannot but call torch."""
        if isinstance(node, (*FUNCTIONS, ast.With)):
            for statement in node.body:
                if not isinstance(statement, FUNCTIONS) and self.calls_torch(statement):
                    return True
                if any(isinstance(each, ast.Return | ast.Raise) for each in ast.walk(statement)):
                    break
            return False
        if isinstance(node, ast.Call) and self._is_torch(node.func):
            return True
        return any(map(self.calls_torch, always_evaluated(node)))

    def _is_torch(self, function: ast.expr) -> bool:
        if operator := _OPERATOR.fullmatch(qualified(function, self._imports)):
            return not _NOT_AN_OPERATOR.fullmatch(operator["name"])
        if not isinstance(function, ast.Attribute):
            return False
        if function.attr in self._vocabulary.methods:
            # Not `scipy.special.softmax`.
            return qualified(function, {}).partition(".")[0] not in self._vocabulary.packages
        return ast.unparse(function) in self._vocabulary.layers


def tensor_code_in(sources: Mapping[str, Source]) -> Iterator[tuple[str, ast.Module, TensorCode]]:
    """Each file that can be parsed."""
    trees = {path: tree for path in sorted(sources) if (tree := parse_source(path, sources[path].text))}
    vocabulary = Vocabulary(trees)
    return ((path, tree, TensorCode(vocabulary, path)) for path, tree in trees.items())


def always_evaluated(node: ast.AST) -> list[ast.AST]:
    """The parts that run whenever `node` does."""
    match node:
        case ast.IfExp(test) | ast.If(test) | ast.While(test) | ast.Assert(test):
            return [test]
        case ast.BoolOp(values=[first, *_]):
            return [first]
        case ast.For(iter=items):
            return [items]
        case ast.Lambda():
            return []
    if generators := getattr(node, "generators", None):
        return [generators[0].iter]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr | ast.keyword)]


def _is_layer(value: ast.expr, imports: Mapping[str, str]) -> bool:
    if not isinstance(value, ast.Call):
        return False
    package, _, name = qualified(value.func, imports).rpartition(".")
    if package != "torch.nn" or name in _PASSIVE_MODULES:
        return False
    return name != "Sequential" or any(_is_layer(argument, imports) for argument in value.args)


def qualified(node: ast.expr, imports: Mapping[str, str]) -> str:
    if isinstance(node, ast.Attribute):
        return f"{qualified(node.value, imports)}.{node.attr}"
    return imports.get(node.id, node.id) if isinstance(node, ast.Name) else "?"


def _file_of(path: str) -> str:
    """The cells of a notebook share their imports."""
    return split_cell(path)[0]

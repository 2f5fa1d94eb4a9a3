"""What the calls of torch, NumPy and Python do to a value, as far as their names tell."""

import ast

from devfix.analysis import tensor_code
from devfix.analysis.calls import root_name
from devfix.analysis.code import Code, last_name


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FACTORIES = tensor_code.FACTORIES
SHARING = words("from_numpy as_tensor asarray frombuffer Parameter ascontiguousarray")
"""Their result may be the argument's own memory."""
VIEWS = words("""
    view view_as reshape flatten ravel squeeze unsqueeze t T transpose permute narrow select expand expand_as
    detach data contiguous float chunk split unbind diagonal values items get numpy
""")
TABLES = ("Embedding", "EmbeddingBag")
PRODUCTS = words("mm spmm bmm matmul addmm linear")
GIVES_NUMBER = words("item numel dim len float int bool round")
ENDS_TENSOR = words("shape size dtype device ndim is_cuda tolist item numel dim requires_grad backward keys")
TAKES_ANY_DEVICE = words(
    "copy_ fill_ load_state_dict new_tensor view_as expand_as type_as to print format save"
)
_HOST_CALLS = words(
    "numpy set_rng_state set_rng_state_all set_state pin_memory TensorDataset share_memory_ share_memory"
)
_HOST_PACKAGES = words("numpy matplotlib sklearn scipy pandas cv2 PIL seaborn soundfile librosa h5py imageio")


def package_of(code: Code, call: ast.Call) -> str:
    """The top-level package that a function is imported from, if it is called by its imported name."""
    function: ast.AST = call.func
    while isinstance(function, ast.Attribute):
        function = function.value
    if not isinstance(function, ast.Name):
        return ""
    return code.imports_at(call).get(function.id) or {"np": "numpy", "F": "torch", "torch": "torch"}.get(
        function.id, ""
    )


def needs_host(code: Code, call: ast.Call, argument: ast.AST) -> bool:
    if last_name(call) == "pack_padded_sequence":
        return argument not in call.args[:1]
    return (
        last_name(call) in _HOST_CALLS or package_of(code, call) in _HOST_PACKAGES or root_name(call) == "ax"
    )


def runs_in_loader(code: Code, node: ast.AST) -> bool:
    """Data sets and collate functions work on the CPU, often in a process that cannot use CUDA."""
    name = last_name(code.scope_of(node))
    return "collate" in name or (is_in_dataset(code, node) and name in ("__getitem__", "__iter__"))


def is_in_dataset(code: Code, node: ast.AST) -> bool:
    owner = code.class_of(node)
    return owner is not None and any("Dataset" in each for each in (owner.name, *map(last_name, owner.bases)))


def writes_in_place(method: str) -> bool:
    keeps_values = method in ("requires_grad_", "detach_", "squeeze_", "unsqueeze_", "share_memory_")
    return method in ("fill", "put") or (
        method.endswith("_") and not method.endswith("__") and not keeps_values
    )


def device_given(call: ast.Call) -> ast.expr | None:
    """The device that a factory or a `.to()` names."""
    if named := next((each.value for each in call.keywords if each.arg in ("device", "map_location")), None):
        return named
    first = call.args[0] if call.args and last_name(call) in ("to", "cuda") else None
    return None if first is None or is_dtype(first) else first


def is_dtype(node: ast.AST) -> bool:
    name = last_name(node).lower()
    is_torch_type = isinstance(node, ast.Attribute) and root_name(node) == "torch" and name != "device"
    return is_torch_type or "dtype" in name or "precision" in name


def says_cpu(node: ast.AST | None) -> bool:
    if isinstance(node, ast.Call) and last_name(node) == "device" and node.args:
        node = node.args[0]
    return isinstance(node, ast.Constant) and node.value == "cpu"

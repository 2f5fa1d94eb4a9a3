"""The insides of tensors, storages, modules and loaders."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch._C import _functorch
from torch.utils import _pytree
from torch.utils.data import dataloader

from devfix.runtime.core.patches import Function, around, observe
from devfix.runtime.core.private.calls import is_transformed, untraced

REGISTRIES = {"_parameters": "parameter", "_buffers": "buffer", "_modules": "child"}
LoaderIterator = dataloader._BaseDataLoaderIter
NativeStorage: Any = torch._C.StorageBase
tree_leaves: Callable[[Any], list[Any]] = _pytree.tree_leaves
tree_map_only: Callable[..., Any] = _pytree.tree_map_only


def registered(module: nn.Module) -> Iterator[tuple[str, str, Any]]:
    """The link, name and value of what `module` itself registers, without calling any override."""
    state = object.__getattribute__(module, "__dict__")
    for registry, link in REGISTRIES.items():
        entries = state.get(registry)
        if isinstance(entries, dict):
            for name, value in list(entries.items()):
                if value is not None:
                    yield link, name, value


def submodules(module: nn.Module) -> Iterator[nn.Module]:
    """`module` and every module that is registered below it."""
    pending, seen = [module], {id(module)}
    while pending:
        yield (current := pending.pop())
        children = [
            value for link, _, value in registered(current) if link == "child" and id(value) not in seen
        ]
        seen.update(map(id, children))
        pending += reversed(children)


def module_tensors(module: nn.Module) -> Iterator[torch.Tensor]:
    """Every parameter and buffer at or below `module`."""
    return (value for each in submodules(module) for link, _, value in registered(each) if link != "child")


def storage_of(tensor: torch.Tensor) -> Any:
    """None for layouts that have no storage."""
    try:
        return tensor.untyped_storage()
    except (RuntimeError, ValueError):
        return None


def version_of(tensor: torch.Tensor) -> int:
    """Counts in-place writes. Inference tensors keep no count."""
    return 0 if tensor.is_inference() else int(tensor._version)


def inner_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor that holds the values of a sparse, wrapped or transformed one. Call it untraced."""
    while is_transformed(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    if tensor.layout is torch.sparse_coo:
        return tensor._values()
    if hasattr(type(tensor), "__tensor_flatten__"):
        names = tensor.__tensor_flatten__()[0]  # type: ignore[attr-defined]
        return inner_tensor(getattr(tensor, names[0])) if names else tensor
    if tensor.layout in (torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc):
        return tensor.detach().values()
    return tensor


def base_of(view: torch.Tensor) -> torch.Tensor | None:
    return view._base


def is_held_by_torch(tensor: torch.Tensor) -> bool:
    """Whether a view or an autograd graph refers to the tensor, besides its Python object."""
    return bool(tensor._use_count() > 1)  # type: ignore[attr-defined]


def untyped(storage: Any) -> Any:
    return getattr(storage, "_untyped_storage", storage)


def is_saved(module: nn.Module, name: str) -> bool:
    """Whether the parameter or buffer of that dotted name is part of the state dict."""
    owner, _, own_name = name.rpartition(".")
    return own_name not in module.get_submodule(owner)._non_persistent_buffers_set


def has_own_way_to_move(module: nn.Module) -> bool:
    return any(getattr(type(module), name) is not getattr(nn.Module, name) for name in ("_apply", "to"))


def is_replica(module: nn.Module) -> bool:
    return bool(vars(module).get("_is_replica"))


def on_opening_checkpoint(listener: Callable[[Any, int], None]) -> None:
    """Gives `listener` what `torch.load` reads a file through, and the file's size."""

    def opened(_result: None, _earlier: None, opener: Any, file: Any) -> None:
        if hasattr(file, "seek"):
            position = file.tell()
            file.seek(0, os.SEEK_END)
            size = file.tell()
            file.seek(position)
            listener(opener, size)

    observe(torch.serialization._open_zipfile_reader, "__init__", opened)


def divert_checkpoint_records(
    read: Callable[[int, int], torch.UntypedStorage | None], is_hole: Callable[[Any], bool]
) -> None:
    """`read(file_size, nbytes)` may give `torch.load` a storage. `torch.save` skips one that `is_hole`."""

    class Reader:
        def __init__(self, reader: Any, file_size: int) -> None:
            self._reader, self._file_size = reader, file_size

        def __getattr__(self, name: str) -> Any:
            return getattr(self._reader, name)

        def get_storage_from_record(self, name: str, nbytes: int, kind: Any) -> Any:
            storage = read(self._file_size, nbytes) if kind is torch.UntypedStorage else None
            if storage is None:
                return self._reader.get_storage_from_record(name, nbytes, kind)
            with untraced():
                return torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)

    on_opening_checkpoint(lambda opener, size: setattr(opener, "file_like", Reader(opener.file_like, size)))

    @around("write_record", torch._C.PyTorchFileWriter)
    def write_record(original: Function, writer: Any, name: str, data: Any, nbytes: int) -> None:
        if is_hole(data):
            writer.write_record_metadata(name, nbytes)
        else:
            original(writer, name, data, nbytes)


def replace_jagged_indices(tensor: torch.Tensor, copy: Callable[[torch.Tensor], torch.Tensor]) -> None:
    """Gives a jagged tensor copies of its offsets and lengths, which stand for the same ragged size."""
    from torch.nested._internal.nested_tensor import _tensor_symint_registry as sizes

    for name in ("_offsets", "_lengths"):
        if (old := getattr(tensor, name)) is not None:
            setattr(tensor, name, new := copy(old))
            if old in sizes:
                sizes[new] = sizes[old]


def ignored_by_ddp(module: nn.Module) -> Any:
    return getattr(module, "_ddp_params_and_buffers_to_ignore", ())


def execution_device(module: nn.Module) -> Any:
    """Where accelerate runs a module whose weights it keeps elsewhere, if it does."""
    hook = vars(module).get("_hf_hook")
    hooks = getattr(hook, "hooks", [hook])
    return next((each.execution_device for each in hooks if getattr(each, "offload", False)), None)


def carry_between_workers(note: Callable[[], Any], attribute: str) -> None:
    """Sets `attribute` on an error from a loader's worker or a replica, to what `note` gave there."""

    def wrapped(_result: None, _earlier: None, wrapper: Any, *_: Any, **__: Any) -> None:
        setattr(wrapper, attribute, note())

    observe(torch._utils.ExceptionWrapper, "__init__", wrapped)

    @around("reraise", torch._utils.ExceptionWrapper)
    def reraise(original: Function, wrapper: Any) -> None:
        try:
            original(wrapper)
        except Exception as error:
            setattr(error, attribute, getattr(wrapper, attribute, None))
            raise

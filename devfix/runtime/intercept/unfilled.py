"""Weights that are used although the meta device has left them with no values. torch raises no error."""

import dataclasses
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, arguments_of, tensors_in
from devfix.runtime.core.conflict import Argument, Conflict, Origin
from devfix.runtime.core.faults import contained
from devfix.runtime.core.patches import observe
from devfix.runtime.core.tables import names
from devfix.runtime.core.tags import device_of, label, origin_of
from devfix.runtime.record.failures.weights import facts_of
from devfix.runtime.record.journal import Journal
from devfix.runtime.record.stack import all_frames
from devfix.runtime.session import Session
from devfix.trace.records import DeviceError, Fact

_PATTERN = (1, 0, 0, 1, 0, 1, 1, 1)
_FLOAT_SCALE = 3 / 2**13
"""Exact in half precision too, so that the mark outlasts a cast."""
_COPYING = names(
    "to cuda cpu type type_as clone contiguous half float double bfloat16 pin_memory __deepcopy__"
)


@dataclass(eq=False)
class _Memory:
    """That of one tensor, as `to_empty` left it."""

    origin: Origin
    """The call of `to_empty`, with the tensor's origin until then as its parent."""
    facts: tuple[Fact, ...]
    is_loss: bool
    """The tensor had values, or a load was meant to give it some."""
    use: DeviceError | None = None


class Unfilled:
    """Memory counts as filled once a call writes to it, or its mark is gone, as after a broadcast."""

    def __init__(self, session: Session) -> None:
        self.pending: dict[int, _Memory] = {}
        """By the id of the storage."""
        self._session = session
        self._used: dict[int, _Memory] = {}
        self._reports: dict[Origin, DeviceError] = {}
        self.saw = contained(self._saw, session.recorder.emit)
        self.mixed_with_meta = contained(self._mixed_with_meta, session.recorder.emit)

    def install(self) -> None:
        recorder = self._session.recorder
        observe(
            nn.Module, "to_empty", contained(self._emptied, recorder.emit), contained(_before, recorder.emit)
        )
        observe(nn.Module, "load_state_dict", contained(self._loaded, recorder.emit))
        observe(torch, "save", before=contained(self._saving, recorder.emit))
        recorder.closers.append(self._report)

    def _mixed_with_meta(self, op: str, arguments: list[Argument], result: Any) -> None:
        """Some kernels take a weight on the meta device beside a real input, and give fresh memory."""
        if not isinstance(result, torch.Tensor) or device_of(result) == "meta" or _reads_no_values(op):
            return
        with private.untraced():
            if any(private.storage_of(each.value) is private.storage_of(result) for each in arguments):
                return
        empty = [each for each in arguments if each.device == "meta"]
        self._session.recorder.emit(
            self._session.recorder.silent_error(Conflict("meta", "", empty, required=device_of(result)))
        )
        self._end_comparison()

    def _emptied(self, _result: Any, before: Any, module: nn.Module, /, *_: Any, **__: Any) -> None:
        earlier, facts = before
        with private.untraced():
            for name, tensor in _named_tensors(module):
                old_storage, parent, had_values = earlier[name]
                storage = private.storage_of(tensor)
                if storage is old_storage or not _can_mark(tensor):
                    continue
                origin = self._session.placed("factory", "to_empty", device_of(tensor), "explicit", parent)
                had_values = had_values and id(old_storage) not in self.pending
                _head(tensor).copy_(_mark(tensor))
                self._watch(
                    storage, _Memory(origin, facts, had_values or bool(parent and parent.kind == "load"))
                )
        self._end_comparison()

    def _watch(self, storage: Any, memory: _Memory) -> None:
        self.pending[id(storage)] = memory
        weakref.finalize(storage, self.pending.pop, id(storage), None).atexit = False

    def _saw(self, op: str, args: Args, kwargs: Kwargs, result: Any) -> None:
        """For each call that returns while some memory is `pending`."""
        with private.untraced():
            arguments = arguments_of(op, args, kwargs)
            results = [private.storage_of(each) for _, each in tensors_in(result)]
            for argument in arguments:
                storage = private.storage_of(argument.value)
                if (memory := self.pending.get(id(storage))) is None:
                    continue
                if argument.is_written and op not in ("requires_grad_", "detach_", "share_memory_"):
                    del self.pending[id(storage)]
                elif op in _COPYING:
                    if argument is arguments[0] and results and results[0] is not storage:
                        self._watch(results[0], memory)
                elif not (_reads_no_values(op) or any(each is storage for each in results)):
                    self._read(op, argument, memory)

    def _read(self, op: str, argument: Argument, memory: _Memory) -> None:
        key = id(private.storage_of(argument.value))
        # Code that fills a model may first look at what is there.
        if not (memory.is_loss or any(map(private.is_module_call, all_frames()))):
            return
        del self.pending[key]
        if not _has_mark(argument.value):
            return
        if memory.origin not in self._reports:
            found = self._session.recorder.silent_error(
                Conflict("unfilled", op, [argument], "", argument.device, facts=memory.facts)
            )
            operand = dataclasses.replace(found.operands[0], origin=memory.origin.id)
            self._reports[memory.origin] = Journal.identify(dataclasses.replace(found, operands=(operand,)))
        memory.use = self._reports[memory.origin]
        self._used[id(memory)] = memory
        label(private.storage_of(argument.value), "_devfix_used", memory)

    def _saving(self, obj: Any = None, *_: Any, **__: Any) -> None:
        with private.untraced():
            for each in private.tree_leaves(obj) if self.pending else ():
                if isinstance(each, torch.Tensor) and (
                    memory := self.pending.get(id(private.storage_of(each)))
                ):
                    self._read("save", Argument(each, (0,), device_of(each)), memory)

    def _loaded(self, keys: Any, _earlier: None, module: nn.Module, /, *_: Any, **__: Any) -> None:
        """A use before the load was a dry run."""
        with private.untraced():
            for name, tensor in _named_tensors(module) if self._used else ():
                if name not in keys.missing_keys and private.is_saved(module, name):
                    self._used.pop(id(getattr(private.storage_of(tensor), "_devfix_used", None)), None)

    def _report(self) -> None:
        for memory in list(self._used.values()):
            if memory.use:
                self._session.recorder.emit(memory.use)

    def _end_comparison(self) -> None:
        if results := self._session.recorder.results:
            results.milestones.add("unfilled")


def _before(module: nn.Module, /, *_: Any, **__: Any) -> Any:
    with private.untraced():
        earlier = {
            name: (private.storage_of(each), origin_of(each), not each.is_meta)
            for name, each in _named_tensors(module)
        }
        has_values = all(had_values for _, _, had_values in earlier.values())
        return earlier, (*facts_of(module), *["had-values"] * has_values)


def _named_tensors(module: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    yield from module.named_parameters(remove_duplicate=False)
    yield from module.named_buffers(remove_duplicate=False)


def _reads_no_values(op: str) -> bool:
    return op.startswith("new") or op.endswith(("_like", "_as")) or op in ("__reduce_ex__", "register_hook")


def _can_mark(tensor: torch.Tensor) -> bool:
    is_plain = type(tensor) in (torch.Tensor, nn.Parameter) and tensor.layout == torch.strided
    is_number = tensor.element_size() > 1 or not tensor.is_floating_point()
    return is_plain and is_number and not (tensor.is_meta or tensor.is_quantized) and tensor.numel() > 0


def _head(tensor: torch.Tensor) -> torch.Tensor:
    """The start of its memory, whatever part of it `tensor` shows."""
    count = min(len(_PATTERN), tensor.untyped_storage().nbytes() // tensor.element_size())
    return tensor.data.as_strided((count,), (1,), 0)


def _mark(tensor: torch.Tensor) -> torch.Tensor:
    """Fresh memory may hold anything, so it may as well hold this."""
    values = [each * (_FLOAT_SCALE if tensor.is_floating_point() else 1) for each in _PATTERN]
    return torch.tensor(values[: len(_head(tensor))], dtype=tensor.dtype, device="cpu")


def _has_mark(tensor: torch.Tensor) -> bool:
    return _can_mark(tensor) and _head(tensor).tolist() == _mark(tensor).tolist()

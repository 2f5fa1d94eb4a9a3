"""Random streams for virtual GPUs.

As on CUDA, a generator is a seed and an offset that each random operator advances. Its state is therefore the
same sixteen bytes, and a checkpoint's RNG state loads on either side. The numbers drawn are not CUDA's.
"""

import secrets
import struct
from collections.abc import Iterator
from typing import Any, Self

import torch

from devfix.common.device_names import GPU, gpu_named
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.patches import replace
from devfix.runtime.core.private import untraced
from devfix.runtime.core.private.natives import NativeGenerator
from devfix.runtime.core.specs import DeviceSpec, name_of
from devfix.runtime.core.tags import set_origin
from devfix.runtime.virtual.machine import VirtualMachine
from devfix.runtime.wrappers.generators import Generator, state_on_host

_STATE = struct.Struct("<Qq")
_STEP = 4
"""CUDA's offsets are multiples of four."""
_DEFAULT_SEED = 67280421310721


class GpuGenerator(Generator):
    _device: torch.device
    _seed: int
    _offset: int

    @classmethod
    def on(cls, device: torch.device, index: int) -> Self:
        generator = NativeGenerator.__new__(cls)
        generator._device = device
        set_origin(generator, Origin(gpu_named(index)))
        return generator.manual_seed(_DEFAULT_SEED)

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._device

    def draw(self) -> torch.Generator:
        """The CPU generator for one random operator."""
        self._offset += _STEP
        # The CPU generator uses 32 bits of a seed, so both halves of the state are folded into those.
        return NativeGenerator().manual_seed(hash((self._seed, self._offset)) % 2**32)

    def manual_seed(self, seed: int) -> Self:
        super().manual_seed(seed)
        self._seed, self._offset = super().initial_seed(), 0
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(53))._seed

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> Self:
        if offset % _STEP:
            raise RuntimeError("offset must be a multiple of 4")
        self._offset = offset
        return self

    def get_state(self) -> torch.Tensor:
        with untraced():
            return torch.tensor(list(_STATE.pack(self._seed, self._offset)), dtype=torch.uint8)

    def set_state(self, new_state: torch.Tensor) -> Self:
        state = state_on_host(new_state, "set_state", (1,))
        with untraced():
            if not isinstance(state, torch.Tensor) or state.dtype != torch.uint8:
                raise TypeError("RNG state must be a torch.ByteTensor")
            # Old checkpoints hold the seed alone.
            if state.numel() not in (_STATE.size // 2, _STATE.size):
                raise RuntimeError("RNG state is wrong size")
            seed, offset = _STATE.unpack(bytes(state.flatten().tolist()).ljust(_STATE.size, b"\0"))
        return self.manual_seed(seed).set_offset(offset)

    def clone_state(self) -> "GpuGenerator":
        clone: GpuGenerator = Generator(self._device)  # type: ignore[assignment]
        return clone.graphsafe_set_state(self)

    graphsafe_get_state = clone_state

    def graphsafe_set_state(self, state: torch.Generator) -> Self:
        return self.set_state(state.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self._device,), (self._seed, self._offset, self.get_state())

    def __setstate__(self, state: tuple[int, int | None, torch.Tensor]) -> None:
        self.set_state(state[2])


class DefaultGenerators:
    """`torch.cuda.default_generators`: a tuple, but for growing with the machine."""

    def __init__(self, machine: VirtualMachine) -> None:
        self._machine = machine
        self._made = {index: self._make(index) for index in range(machine.count)}

    def __len__(self) -> int:
        return self._machine.count

    def __iter__(self) -> Iterator[GpuGenerator]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> GpuGenerator:
        if index not in self._made:
            self._machine.require(index)
            # Had this GPU existed from the start, `torch.manual_seed` would have seeded it too.
            self._made[index] = self._make(index).manual_seed(self._made[0].initial_seed())
        return self._made[index]

    @staticmethod
    def _make(index: int) -> GpuGenerator:
        generator = GpuGenerator.on(torch.device(GPU, index), index)
        generator.seed()
        return generator


def install(machine: VirtualMachine) -> None:
    def make_virtual(device: DeviceSpec) -> GpuGenerator:
        return GpuGenerator.on(torch.device(name_of(device)[0]), machine.index_of(device))

    defaults = DefaultGenerators(machine)
    replace(torch.cuda, default_generators=defaults)
    Generator.make_virtual = make_virtual
    machine.default_generator = lambda index: defaults[index].draw()

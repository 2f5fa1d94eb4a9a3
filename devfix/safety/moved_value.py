"""The value that a rewrite moves, as the checks for hazards need it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from devfix.analysis.calls import classes_of
from devfix.analysis.code import Code, end_of
from devfix.analysis.reach import Occurrence, Usage, usages
from devfix.analysis.variables import readers, readers_from, statement_of, writers
from devfix.common.device_names import is_gpu
from devfix.diagnosis.spelling import written
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.effects import Effect

Hazards = Iterator[tuple[ast.AST, str]]
"""The code that shows each hazard, and what could go wrong there."""


@dataclass
class MovedValue:
    symptom: Symptom
    effect: Effect
    code: Code
    node: ast.AST

    @property
    def label(self) -> str:
        text = self.effect.name or ast.unparse(self.node)
        return f"`{text}`" if len(text) <= 40 else "the moved value"

    @cached_property
    def value(self) -> ast.AST | None:
        """An expression that gives the value as it is before the edit."""
        if self.effect.how == "buffer":
            return getattr(self.code.parent(self.node), "value", None)
        if self.effect.name:
            return self.code.stand_in(
                self.effect.name, statement_of(self.code, self.node), is_after=self._is_after
            )
        return self.node

    @cached_property
    def usages(self) -> list[Usage]:
        """What is done with the moved value, up to the operations that already give their result on a GPU."""
        code, effect = self.code, self.effect
        starts: list[ast.AST] = [self.node]
        if effect.name:
            starts = [
                *readers_from(code, effect.name, statement_of(code, self.node), is_after=self._is_after)
            ]
        elif effect.how == "buffer" and isinstance(self.node, ast.Attribute):
            starts = [*readers(code, self.node)]
        elif effect.how == "module" and isinstance(self.node, ast.Name | ast.Attribute):
            # A module moves in place, for all who hold it.
            starts = [read for binder in writers(code, self.node) for read in readers(code, binder)]
        inside = (None,) if effect.how.startswith("items") else ()
        occurrences = (
            Occurrence(each, is_off_path=code.may_not_have_run(each), inside=inside) for each in starts
        )
        return list(usages(code, occurrences, self.ran_on_gpu, self._left_host_at))

    @cached_property
    def other_operands(self) -> list[ast.AST]:
        """The operands that stay, as the failing line spells them."""
        site = self.symptom.site()
        spelled = (written(self.symptom, staying) for staying in self.symptom.staying_operands)
        return [node for each in spelled if site and each and (node := self.code.node_for(site, each.node))]

    @cached_property
    def device(self) -> ast.AST | None:
        """The expression that names the new device, as if it already stood at the edit."""
        if self.effect.device in ("", "cpu"):
            return None
        return self.code.stand_in(self.effect.device, self.node, is_after=self._is_after)

    @property
    def device_owner(self) -> ast.AST | None:
        """`x`, if the device is named as that of a tensor or a module: `x.device`."""
        device = self.device
        is_setting = self.effect.device in self.effect.site.bindings
        return (
            device.value
            if isinstance(device, ast.Attribute) and device.attr == "device" and not is_setting
            else None
        )

    def follows_staying_operand(self, split: ast.AST) -> bool:
        """Whether the device is read from an operand that stays, or from the module that takes the value."""
        held_by = {
            name for staying in self.symptom.staying_operands for names in staying.names for name in names
        }
        spelled = {
            ast.unparse(part)
            for each in self.other_operands
            for part in ast.walk(each)
            if isinstance(part, ast.expr)
        }
        called = [each.func for each in self.code.ancestors(self.node) if isinstance(each, ast.Call)]
        loops = [each for each in self.code.ancestors(self.node) if isinstance(each, ast.For)]
        in_pass = (each.func for loop in loops[:1] for each in ast.walk(loop) if isinstance(each, ast.Call))
        called += [each for each in in_pass if isinstance(each, ast.Subscript)]
        # A module that does the splitting has no one device.
        called = [each for each in called if self.code.class_of(split) not in classes_of(self.code, each)]
        read = (
            {ast.unparse(each) for each in ast.walk(self.device) if isinstance(each, ast.expr)}
            if self.device
            else set()
        )
        is_written = self.symptom.operand.is_written
        return is_written or bool(read & ({*held_by, *spelled, *map(ast.unparse, called)} - {"self"}))

    def ran_on_gpu(self, node: ast.AST) -> bool:
        return any(map(is_gpu, self._devices_of(node)))

    def _left_host_at(self, subscript: ast.Subscript) -> bool:
        """As in `value[gpu_index]` and `gpu_tensor[index] = value`: what comes of it is on a GPU anyway."""
        devices = self._devices_of(subscript)
        return self.symptom.operand.device == "cpu" and bool(devices) and all(map(is_gpu, devices))

    def _devices_of(self, node: ast.AST) -> set[str]:
        return self.symptom.evidence.devices_ending_at.get((self.code.path_of(node), *end_of(node)), set())

    @property
    def _is_after(self) -> bool:
        return self.effect.how in ("rebound-after", "kept")

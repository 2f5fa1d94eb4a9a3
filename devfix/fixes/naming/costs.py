"""How naturally an expression names a device at an edit. The lowest cost wins."""

import re
from collections.abc import Sequence

import libcst as cst

from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.naming.surroundings import Surroundings, root_of
from devfix.trace.hidden import has_hidden_name
from devfix.trace.records import Binding

IN_STATEMENT = 6  # x.device, where the statement reads x
LOCAL_DEVICE = 10  # device
LOCAL_INDEX = 11  # gpu
STORED_DEVICE = 15  # self.device, outside forward or in one that uses such
STAYING_OPERAND = 18  # layer.weight.device, where that weight is the other operand
LOCAL_TENSOR = 20  # x.device
FIRST_OF_IDS = 21  # model.device_ids[0]
READ_NEARBY = 24  # self.table.device, where the function reads self.table
DISTANT_DEVICE = 25  # a global, or self.device in forward, which is wrong in a DataParallel replica
DISTANT_INDEX = 26  # args.gpu
GLOBAL_WEIGHT = 28  # model.weight.device, where model is a global
LITERAL_IN_SCRIPT = 30  # "cuda:1"
DISTANT_TENSOR = 32  # self.fc.weight.device
MODULE = 34  # next(model.parameters()).device
INNER_LAYER = 38  # model.lm_head.weight.device, where the code only knows the model as a whole
GLOBAL_IN_CLASS = 42  # device, in a file whose classes do without it
LITERAL = 60
DOUBTED = 15
"""Added if the expression would change an execution that had no mismatch."""
_OBSCURE = 6
_FAMILIAR = 3
_NAMES_A_DEVICE = re.compile(r"dev(?!.*(type|_obj))[^.]*$", re.IGNORECASE)
_ANY_CALLABLE = re.compile(r"[fgh]|(\w+_)?(fn|fun|func|function|callback|act|activation|op|transform)")
_PRIVATE_TO_ANOTHER = re.compile(r"(?<!^self)\._")


class Costs:
    def __init__(self, around: Surroundings, symptom: Symptom | None, preferred: Sequence[str]) -> None:
        self._around, self._preferred = around, list(preferred)
        self._callee = codemods.syntax.path_text(around.site.call.func) if around.site.call else ""
        self.staying_names: set[str] = set()
        """What the operands that stay are called here, and what named their device."""
        self._staying_origins: set[str] = set()
        if symptom is not None:
            self._learn_staying(symptom)
        self._staying_models = set(map(self._model_around, filter(None, self.staying_names)))

    def of(self, binding: Binding) -> float | None:
        """None for what the file does not treat as a device."""
        expression = binding.expression
        if has_hidden_name(expression) or self._may_be_a_function(expression):
            return None
        if expression in self._preferred:
            return self._preferred.index(expression) / 100
        hops = len(re.findall(r"[.\[]", expression))
        is_local = not (binding.is_global or hops)
        if _PRIVATE_TO_ANOTHER.search(expression) and not self._around.is_read_in_scope(expression):
            return None
        if binding.kind == "tensor":
            cost = self._of_local_tensor(expression) if is_local else self._of_distant_tensor(expression)
            if cost is not None and binding.is_global and hops:
                cost = max(cost, GLOBAL_WEIGHT)
            if cost is not None and self._model_around(expression):
                return INNER_LAYER + cost / 10 + hops / 10
        elif binding.kind == "module":
            cost = MODULE
        else:
            cost = self._of_setting(binding, is_local)
        # The whole model stands in for its weight, where that is the other operand.
        if cost is not None and expression.removesuffix(".device") in self._staying_models:
            cost = min(cost, STAYING_OPERAND - _FAMILIAR - (binding.kind == "device"))
        is_familiar = expression in self.staying_names or binding.origin in self._staying_origins
        is_of_callee = bool(self._callee) and expression.startswith(f"{self._callee}.")
        return None if cost is None else cost - _FAMILIAR * is_familiar - is_of_callee / 2 + hops / 10

    def _may_be_a_function(self, expression: str) -> bool:
        """A parameter such as `fn` was a module this time. The next caller's may have no weights."""
        root, around = root_of(expression), self._around
        given = around.site.bindings.get(root)
        is_module = given is not None and given.kind == "module" and around.is_parameter(root)
        is_used = expression != root and around.is_read_in_scope(expression)
        return is_module and bool(_ANY_CALLABLE.fullmatch(root)) and not is_used

    def _model_around(self, weight: str) -> str:
        """The model that this code knows only as a whole, if `weight` is inside one that is on one device."""
        around, root = self._around, root_of(weight)
        owner = around.source.enclosing(around.at, cst.ClassDef)
        if root == "self":
            is_own_layer = owner and any(
                around.source.code(each.value).endswith("Module") for each in owner.bases
            )
            model = f"self.{root_of(weight.removeprefix('self.'))}"
        else:
            is_own_layer, model = not around.is_parameter(root), root
        layer = weight.rpartition(".")[0]
        if around.is_read_in_scope(weight) or (
            is_own_layer and (layer == model or around.is_read_in_scope(layer))
        ):
            return ""
        whole = around.site.bindings.get(model)
        return model if whole and whole.kind == "module" and model != weight else ""

    def _of_setting(self, binding: Binding, is_local: bool) -> float | None:
        expression, around = binding.expression, self._around
        is_habit = any(map(around.is_passed_as_device, (expression.removeprefix("self."), expression)))
        if binding.kind == "index" and expression.endswith(".device_ids[0]"):
            return FIRST_OF_IDS
        if binding.kind == "index" and is_habit:
            return LOCAL_INDEX if is_local else DISTANT_INDEX
        if binding.kind != "device" or not (is_habit or _NAMES_A_DEVICE.search(expression)):
            return None
        if is_local or around.is_top_level:
            cost = LOCAL_DEVICE
        elif binding.is_global:
            cost = GLOBAL_IN_CLASS if self._ties_class_to_script(expression) else DISTANT_DEVICE
        else:
            is_usual = is_habit and (around.site.function != "forward" or around.uses_stored_device)
            cost = STORED_DEVICE if is_usual else DISTANT_DEVICE
        return cost - 1 if is_habit else cost + _OBSCURE * ("[" in expression)

    def _ties_class_to_script(self, expression: str) -> bool:
        around = self._around
        is_in_class = around.source.enclosing(around.at, cst.ClassDef) is not None
        return is_in_class and not around.is_passed_as_device(expression, cst.ClassDef)

    def _of_local_tensor(self, name: str) -> float:
        if name in self._around.read_in_statement:
            return IN_STATEMENT
        return LOCAL_TENSOR if self._around.is_parameter(name) else LOCAL_TENSOR + 0.5

    def _of_distant_tensor(self, expression: str) -> float | None:
        if expression.endswith(".bias"):
            return None
        if expression.endswith("[0]") and expression[:-3] in self._around.read_in_statement:
            return READ_NEARBY
        root, is_read = root_of(expression), self._around.is_read_in_scope(expression)
        # Another caller may pass a module that has no such attribute.
        is_guess = root != "self" and self._around.is_parameter(root)
        is_unusual = not is_read and (is_guess or not expression.endswith(".weight"))
        cost = (
            STAYING_OPERAND
            if expression in self.staying_names
            else READ_NEARBY
            if is_read
            else DISTANT_TENSOR
        )
        return cost + _OBSCURE * (is_unusual or "[" in expression or "._" in expression)

    def _learn_staying(self, symptom: Symptom) -> None:
        evidence, site = symptom.evidence, self._around.site
        for staying in symptom.staying_operands:
            self._staying_origins |= {staying.origin} - {""}
            for frame, held_by in zip(symptom.mismatch.frames, staying.names, strict=False):
                if (frame.span.path, frame.function) == (site.path, site.frame.function):
                    self.staying_names.update(held_by)
            placed = evidence.site_of(evidence.deciding(staying))
            if placed and (named := placed.device_argument):
                self.staying_names.add(codemods.syntax.path_text(named))

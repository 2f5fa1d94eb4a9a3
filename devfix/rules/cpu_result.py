"""A library's function is given tensors on a GPU, and quietly returns one on the CPU.

Nothing fails until the user computes with the result, so only `--lift` looks for this. A result is left alone
if the call copies anything to the CPU on purpose, and if it is a scalar or an index. The fix is the one that
a mismatch with that tensor would get.
"""

import dataclasses
from collections.abc import Iterator

from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank
from devfix.rules import factory_device, legacy_type, plain_attribute

RANK = Rank.ORIGIN
SAFETY = "safe"
ERRORS = ("cpu-result",)
EXAMPLE = """
def log_determinant(x):
-    return torch.zeros(len(x))
+    return torch.zeros(len(x), device=x.device)

log_determinant(torch.randn(3, 4))  # in a test, under --lift
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    cases = [(dataclasses.replace(error, kind="operands"), operand) for error, operand in symptom.cases]
    as_mismatch = Symptom(symptom.evidence, symptom.key, cases)
    message, cause = symptom.mismatch.error, symptom.mismatch.frames[0]
    for rule in (plain_attribute, legacy_type, factory_device):
        yield from (dataclasses.replace(each, message=message) for each in rule.propose(as_mismatch))
    choices = ("Make the result on the inputs' device.", "If it is meant for the host, say so with `.cpu()`.")
    yield Proposal(message, choices=choices, cause=cause)

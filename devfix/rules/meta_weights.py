"""Values are needed of a tensor on the meta device, and devfix has no rewrite that brings them.

`to_empty()` would end the error and leave the model with whatever was in memory, so it is no fix by itself.
"""

from collections.abc import Iterator

from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.LAST_RESORT
SAFETY = None
ERRORS = ("meta",)
EXAMPLE = """
with torch.device("meta"):
    model = nn.Linear(4, 2)
model.to("cuda:0")
"""
_FOR_REAL = "Build the model on the CPU or the GPU, not on the meta device."


def propose(symptom: Symptom) -> Iterator[Proposal]:
    facts = symptom.error.facts
    if "offloaded" in facts:
        yield Proposal(
            "this needs weights that are offloaded, and only their shapes are on the meta device",
            choices=(
                "Leave the model where the `device_map` or the offloading put it, and move only its inputs.",
                "Read a module's weights inside `with accelerate.utils.align_module_device(module)`.",
                "Load the model without offloading, if it fits.",
            ),
        )
    elif any(each.op == "load_state_dict" for each in symptom.chain):
        after = "tie the shared weights again" if "tied" in facts else "make the optimizer"
        yield Proposal(
            "loading copied nothing, since the module is on the meta device",
            choices=(
                "Load with `assign=True`, from tensors that have the module's dtypes and that nothing else "
                f"uses, and then {after}.",
                _FOR_REAL,
            ),
        )
    else:
        yield Proposal(
            "this needs the values of a tensor on the meta device, which has none",
            choices=(
                "Load all of the weights with `load_state_dict(..., assign=True)` first.",
                "Call `to_empty(device=...)` before any optimizer is made, and then fill every parameter and "
                "buffer.",
                _FOR_REAL,
            ),
        )

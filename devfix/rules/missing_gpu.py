"""The program asks for a GPU, and this machine has none.

The fix uses the project's own device setting if that is always the same GPU, or else asks whether there is
one. It is verified with no GPU, and again with one, which the program must still use. A check that refuses to
run without a GPU is left as it is, and is reported even if it ends the program with status 0. For the places
that did not run, see `--portable`.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import cuda_uses
from devfix.fixes.proposal import Proposal, Rank
from devfix.trace.records import CHECK, QUIT, Frame

RANK = Rank.ORIGIN
SAFETY = "safe"
ERRORS = ("no-gpu",)
GPUS = 0
EXAMPLE = """
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
-model = nn.Linear(4, 2).cuda()
+model = nn.Linear(4, 2).to(device)
model(torch.randn(3, 4, device=device))
"""
_MESSAGE = "this needs a GPU, and the machine has none"
_ELSEWHERE = "Run it on a machine with a GPU, and with a build of PyTorch for CUDA."
_OPENED = "If it can work on the CPU, `devfix fix --portable` opens a check that only asks for a GPU."
_FORMS: tuple[cuda_uses.Form, ...] = ("the user's", "by defaults", "proved")


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.op == QUIT and (span := symptom.error.span):
        undone = story.step(symptom.evidence, Frame(span, ""), "the first work that is done only with a GPU")
        message = "with no GPU the program ends without doing its work"
        yield Proposal(message, choices=(_ELSEWHERE, _OPENED), steps=(undone,))
        return
    if symptom.mismatch.op == CHECK:
        yield Proposal(
            "the program's own check refuses to go on without a GPU", choices=(_ELSEWHERE, _OPENED)
        )
        return
    # Further out is the call that handed the device to a library, or to a function of the project's.
    for site, _ in symptom.nodes():
        found = [cuda_uses.rewrite_at(symptom.evidence, site, each) for each in _FORMS]
        yield from (Proposal(_MESSAGE, each) for each in found if each)
        if any(found):
            break
    setting = "If a flag or a setting names the device, set it to the CPU."
    condition = "Make this call only `if torch.cuda.is_available()`."
    yield Proposal(_MESSAGE, choices=(setting, condition, _ELSEWHERE))

"""A program that is made to run with no GPU must compute there what it does with one."""

import signal

import pytest

import devfix
from devfix.config import load_options
from devfix.pipeline import Fixer
from devfix.trace.records import Outcome

SAME_INTENT = """\
import torch
images = torch.rand(8, 4)
for _ in range(2):
    x = images.cuda().clone()
    x /= 255
noisy = torch.nn.functional.dropout(x) + torch.randn(4, device="cuda")
"""
ENDINGS = {
    "a generator": 'generator = torch.Generator("cuda").manual_seed(3)\n'
    'noisy + torch.randn(4, device="cuda", generator=generator)\n',
    "a smaller job": "noisy[: 8 if torch.cuda.is_available() else 2].sum()\n",
    "another course": "if torch.cuda.is_available():\n    noisy = noisy * 2\nnoisy.sum()\n",
}
WRITES_TO_THE_COPY = """\
import torch
images = torch.rand(8, 4)
for _ in range(2):
    x = images.cuda()
    x /= 255
"""
WRITES_TO_THE_SOURCE = """\
import torch
weight = torch.nn.functional.dropout(torch.ones(64).cuda())
best = weight.cpu()
getattr(weight, "mul_")(3)  # The source does not show this write.
print(best.sum())
"""


def fix(project, program, **options):
    project.write("main.py", program)
    return devfix.fix(["main.py"], cwd=project.root, **options)


@pytest.mark.parametrize("ending", ENDINGS)
def test_other_random_numbers_and_what_the_program_chooses_are_no_difference(project, ending):
    result = fix(project, SAME_INTENT + ENDINGS[ending], portable=True)
    assert {each.fix.verdict for each in result.findings} == {"verified"}


@pytest.mark.parametrize(
    ("program", "options"), [(WRITES_TO_THE_COPY, {"gpus": 0}), (WRITES_TO_THE_SOURCE, {"portable": True})]
)
def test_a_copy_that_becomes_an_alias_is_in_no_patch(project, program, options):
    result = fix(project, program, **options)
    [finding] = result.findings
    assert result.patch == b""
    assert finding.fix.unverified_because.startswith("with no GPU the result at main.py:5 is not what it is")


def test_ctrl_c_before_a_difference_is_confirmed_leaves_the_fix_unverified(project):
    project.write("main.py", WRITES_TO_THE_COPY)
    phases = []

    def press_ctrl_c(record):
        if isinstance(record, Outcome) and phases[-1] == "verifying with the GPU that was missing":
            phases.append("pressed")
            signal.raise_signal(signal.SIGINT)

    with Fixer(["main.py"], load_options(project.root, gpus=0), phases.append, press_ctrl_c) as fixer:
        [finding] = fixer.report().findings
    assert (finding.fix.verdict, finding.fix.unverified_because) == ("unchecked", "the run was interrupted")

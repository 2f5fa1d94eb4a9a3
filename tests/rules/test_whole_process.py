"""Cases of the rules for other device errors that need a process to themselves."""

import pytest

import devfix
from devfix.plan import catalog
from devfix.source.patching import splice

CASES = {
    "the visible GPUs count from 0": """
import os
gpu = 1
os.environ["CUDA_VISIBLE_DEVICES"] = str(gpu)
import torch
-torch.ones(2, device=f"cuda:{gpu}")
+torch.ones(2, device="cuda:0")
""",
    "a helper that is always called makes it visible": """
import os
import torch
def choose(gpu):
    os.environ["CUDA_VISIBLE_DEVICES"] = str(gpu)
def main(gpu):
    choose(gpu)
-    torch.ones(2, device=f"cuda:{gpu}")
+    torch.ones(2, device="cuda:0")
if __name__ == "__main__":
    main(1)
""",
    "the global rank is no index": """
import os
import torch
import torch.distributed as dist
os.environ.update(RANK="5", LOCAL_RANK="1")
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
rank = int(os.environ["RANK"])
-x = torch.ones(2, device=torch.device("cuda", rank))
+x = torch.ones(2, device=torch.device("cuda", int(os.environ["LOCAL_RANK"])))
assert x.device.index == 1
""",
    "the program asks for a fork": """
import multiprocessing
import torch
def work():
    torch.ones(2, device="cuda")
if __name__ == "__main__":
    torch.cuda.is_available()
-    process = multiprocessing.get_context("fork").Process(target=work)
+    process = multiprocessing.get_context("spawn").Process(target=work)
    process.start()
    process.join()
    assert process.exitcode == 0
""",
}
ONLY_CHOICES = {
    "only one branch hides the other GPUs": """
import os, sys
import torch
gpu = 1
if "--all" not in sys.argv:
    os.environ["CUDA_VISIBLE_DEVICES"] = str(gpu)
torch.ones(2, device=f"cuda:{gpu}")
""",
    "the helper that hides them may return first": """
import os, sys
import torch
def choose(gpu):
    if "--all" in sys.argv:
        return
    os.environ["CUDA_VISIBLE_DEVICES"] = str(gpu)
gpu = 1
choose(gpu)
torch.ones(2, device=f"cuda:{gpu}")
""",
    "another process has a target that cannot be pickled": """
import multiprocessing
import torch
def work():
    torch.ones(2, device="cuda")
def report(text):
    multiprocessing.Process(target=lambda: print(text)).start()
if __name__ == "__main__":
    torch.cuda.is_available()
    process = multiprocessing.Process(target=work)
    process.start()
    process.join()
    assert process.exitcode == 0
""",
}


@pytest.mark.parametrize("title", CASES)
def test_case(project, title):
    before, after = catalog.before_and_after(CASES[title])
    project.write("main.py", before)
    [finding] = devfix.fix(["main.py"], cwd=project.root, gpus=2).findings
    assert finding.fix.verdict == "verified"
    assert splice(before, finding.fix.edits) == after


@pytest.mark.parametrize("title", ONLY_CHOICES)
def test_case_with_no_fix(project, title):
    project.write("main.py", ONLY_CHOICES[title])
    [finding] = devfix.fix(["main.py"], cwd=project.root, gpus=2).findings
    assert finding.choices and not finding.fix

"""A model that lies on several devices, as after `device_map="auto"`, is to be one rank's copy under DDP.

Data parallelism puts a whole copy on each GPU, and a device map spreads one copy over all of them. Which is
wanted depends on whether the model fits on one.
"""

import ast
from collections.abc import Iterator

from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Step
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.NEEDS_HUMAN
SAFETY = None
ERRORS = ("spread",)
EXAMPLE = """
import torch.distributed as dist

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
model = nn.Sequential(nn.Linear(4, 4).to("cuda:0"), nn.Linear(4, 2).to("cuda:1"))
nn.parallel.DistributedDataParallel(model, device_ids=[0])
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    maps = symptom.code.named("device_map", ast.keyword)[:2]
    yield Proposal(
        "this model lies on several devices, and data parallelism needs each rank's copy on one",
        choices=(
            'If it fits on one GPU, load it with no `device_map`, or with `device_map={"": local_rank}`.',
            "If it does not, keep the split and start one process, or shard it with FSDP or DeepSpeed.",
            "If each rank has GPUs of its own for the split, give DDP no `device_ids`.",
        ),
        steps=tuple(Step(symptom.code.location(each), "spreads the model") for each in maps),
    )

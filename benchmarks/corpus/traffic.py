"""traffic.py main.py [ARGS]: runs the program, and prints how many bytes it copied between devices.

It counts `.to()`, `.cuda()`, `.cpu()` and `.type_as()` in the main thread, module moves included.
"""

import os
import runpy
import sys

import torch
from torch.overrides import TorchFunctionMode

TRANSFERS = (torch.Tensor.to, torch.Tensor.cuda, torch.Tensor.cpu, torch.Tensor.type_as)


class Traffic(TorchFunctionMode):
    copied = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func in TRANSFERS and result.device != args[0].device and not result.is_meta:
            self.copied += result.numel() * result.element_size()
        return result


if __name__ == "__main__":
    sys.argv, sys.path[0] = sys.argv[1:], os.getcwd()
    with Traffic() as traffic:
        runpy.run_path(sys.argv[0], run_name="__main__")
    print("copied", traffic.copied)

import os
import tempfile

import torch

from inferencer import Inferencer
from station import inspect_cameras

if __name__ == "__main__":
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    good = torch.rand(3, 4)
    cameras = {"left": [good[0].tolist(), [9.0] * 4], "right": [good[2].tolist()]}

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.pt")
        torch.save({"memory_bank": good}, path)
        threshold = max(Inferencer(path, device).score((good + 0.1).tolist()))
        reports = inspect_cameras(cameras, path, device, threshold)

    assert [reports[name]["defects"] for name in cameras] == [[False, True], [False]]
    assert all(report["device"] == device and report["pid"] != os.getpid() for report in reports.values())
    print("ok")

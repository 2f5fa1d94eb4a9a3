"""Times `devfix fix --apply` on a program of 5,000 epochs, against plain Python on 100 of them.

Run as `python benchmarks/long_run.py`. It fails if the bug stays, the checkpoint changes, or a minute passes.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).parent / "programs" / "five_thousand_epochs.py"
LIMIT_SECONDS = 60


def timed(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        script = Path(shutil.copy(PROGRAM, folder / "train.py"))
        hundred = timed(folder, "train.py", "100")
        start_up = timed(folder, "train.py", "0")
        checkpoint = (folder / "model.pt").read_bytes()
        fixing = timed(folder, "-m", "devfix", "fix", "--gpus", "1", "--apply", "train.py")
        is_fixed = "torch.randn(8, 64, device=device)" in script.read_text()
        is_intact = (folder / "model.pt").read_bytes() == checkpoint
    whole = start_up + 50 * (hundred - start_up)
    print(f"plain run, projected from 100 epochs  {whole:7.1f} s")
    print(f"devfix fix --apply                    {fixing:7.1f} s  ({fixing / whole:.3f} of that)")
    print(f"fixed: {is_fixed}; checkpoint intact: {is_intact}")
    return 0 if is_fixed and is_intact and fixing < LIMIT_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())

"""The built package, away from the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]


def test_the_wheel_fixes_the_example_in_a_project_with_its_own_codemods(project, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.partition("/")[0].partition("-")[0] for name in wheel.namelist()} == {"devfix"}
        wheel.extractall(tmp_path / "installed")
    shutil.copytree(REPOSITORY / "examples" / "two_gpus", project.root, dirs_exist_ok=True)
    project.write("codemods/__init__.py", "MINE = True\n")
    check = "import codemods, devfix\nassert codemods.MINE and 'installed' in devfix.__file__\n"
    project.write("train.py", project.read("train.py") + check)

    def fix():
        env = {"PYTHONPATH": str(tmp_path / "installed")}
        return project.python("-m", "devfix", "fix", "--gpus", "2", "--apply", "train.py", env=env)

    first = fix()
    assert first.returncode == 0, first.stdout + first.stderr
    assert "right = right.to(GPU0)" in project.read("model.py")
    assert "torch.rand(both.shape).to(both.device)" in project.read("model.py")
    fixed = project.read("model.py")
    assert (fix().returncode, project.read("model.py")) == (0, fixed)

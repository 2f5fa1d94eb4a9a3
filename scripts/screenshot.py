"""Draws the README's picture from a real run: python scripts/screenshot.py"""

import io
from pathlib import Path

from rich.console import Console

from devfix.launch.options import Options
from devfix.pipeline import Fixer
from devfix.report.text import print_report

REPOSITORY = Path(__file__).resolve().parents[1]
EXAMPLE = REPOSITORY / "examples" / "two_gpus"

if __name__ == "__main__":
    options = Options(root=EXAMPLE, cwd=EXAMPLE, gpus=2)
    with Fixer(["train.py"], options) as fixer:
        report = fixer.report()
    console = Console(record=True, width=112, force_terminal=True, file=io.StringIO())
    console.print("$ devfix fix --gpus 2 train.py", highlight=False)
    print_report(console, report)
    # Some viewers would drop the indentation.
    picture = console.export_svg(title="devfix").replace("<svg ", '<svg xml:space="preserve" ', 1)
    (REPOSITORY / "docs" / "run.svg").write_text(picture, encoding="utf-8")

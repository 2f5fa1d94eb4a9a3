"""`devfix explain`."""

from pathlib import Path
from typing import Annotated

import typer

from devfix.cli.output import page


def explain(
    place: Annotated[
        str,
        typer.Argument(metavar="FILE:LINE", help="For example model.py:35, or analysis.ipynb#3:2 in a cell."),
    ],
    traces: Annotated[
        list[Path], typer.Option("--trace", metavar="PATH", help="A recording from `devfix trace`. Repeats.")
    ],
) -> None:
    """Show the devices seen on a line, and where each came from."""
    from devfix.config import find_root
    from devfix.report.explain import Explanation, locate
    from devfix.trace.files import read_trace
    from devfix.trace.model import Trace

    root = find_root(Path.cwd())
    trace = Trace(record for path in traces for record in read_trace(path))
    path, line = locate(trace, place, root, Path.cwd())
    with page() as console:
        Explanation(console, trace, root, path, line).print()

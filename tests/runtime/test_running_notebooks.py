import json

from devfix.trace.records import Crash, Visit


def write_notebook(project, path, *sources, tags=None):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Notes"]}]
    for number, source in enumerate(sources, 2):
        metadata = {"tags": [tags[number]]} if number in (tags or {}) else {}
        lines = source.splitlines(keepends=True)
        cells.append({"cell_type": "code", "metadata": metadata, "outputs": [], "source": lines})
    project.write(path, json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=1).encode())


def test_spans_point_into_the_cells_own_text(project):
    cells = [
        "%env COLOUR=red\nimport os, torch\nfrom helper import size\nassert os.environ['COLOUR'] == 'red'",
        "\n\n!echo a \\\n  b\nfiles = !ls\n\nassert 'helper.py' in files; torch.ones(1)",
        "\n%%time\n\né = 'é'; torch.ones(2)\nif size:\n    %time x = torch.ones(3)",
        "%time torch.ones(4)\ny = %time torch.ones(5)\n%time torch.ones(4)\n%timeit -n1 -r1 torch.ones(6)",
        "%%capture printed\nprint(len(x) + len(y))\ntorch.ones(7)",
        "1 / 0",
        "torch.ones(0)",
        "import asyncio\nawait asyncio.sleep(0)\nassert printed.stdout == '8\\n'\ntorch.ones(8)",
        "%%capture\n\n{}['missing']",
        "torch.ones(0)",
    ]
    write_notebook(project, "notes/a.ipynb", *cells, tags={7: "raises-exception", 8: "skip-execution"})
    project.write("notes/helper.py", "size = 1")
    with project.launcher("notes/a.ipynb") as launcher:
        trace = launcher.run(fast_forward=True)
    seen = []
    for span in (visit.span for visit in trace.all(Visit)):
        number = int(span.path.removeprefix("notes/a.ipynb#"))
        line = cells[number - 2].splitlines()[span.line - 1]
        seen.append((number, span.line, line.encode()[span.column : span.end_column].decode()))
    assert [each for each in seen if each[2].startswith("torch")] == [
        (3, 7, "torch.ones(1)"),
        (4, 4, "torch.ones(2)"),
        (4, 6, "torch.ones(3)"),
        (5, 1, "torch.ones(4)"),
        (5, 2, "torch.ones(5)"),
        (5, 3, "torch.ones(4)"),
        (5, 4, "torch.ones(6)"),
        (6, 3, "torch.ones(7)"),
        (9, 4, "torch.ones(8)"),
    ]
    (crash,) = trace.all(Crash)
    assert crash.error == "KeyError: 'missing'"
    assert (crash.frames[0].span.path, crash.frames[0].span.line) == ("notes/a.ipynb#10", 3)


def test_a_long_notebook_is_fixed_line_by_line(project):
    write_notebook(
        project,
        "a.ipynb",
        "import torch\nmodel = torch.nn.Linear(2, 2).cuda()\ndevice = torch.device('cuda')",
        "%%time\nfor step in range(10**8):\n    model(torch.ones(2, device=device))",
        "%%time\n\n!echo évaluation\ntry:\n    model(torch.ones(2))\nexcept RuntimeError:\n    pass",
        "\n%%time\nnoise = torch.randn(2)\nscores = model(noise)",
        "%time mask = torch.ones(2)\n%time scores * mask",
        "bias = torch.zeros(2)\nbias.to(device)",
        "scores + bias",
    )
    before = project.read("a.ipynb").splitlines()
    result = project.devfix("fix", "--apply", "a.ipynb")
    assert result.returncode == 0, result.stdout + result.stderr
    after = project.read("a.ipynb").splitlines()
    assert [new.strip() for old, new in zip(before, after, strict=True) if old != new] == [
        '"noise = torch.randn(2, device=device)\\n",',
        '"%time mask = torch.ones(2, device=device)\\n",',
        '"bias = bias.to(device)"',
    ]


def test_a_syntax_error_names_its_cell(project):
    write_notebook(project, "a.ipynb", "print('first')", "x = (", "print('third')")
    result = project.devfix("run", "a.ipynb")
    assert (result.returncode, result.stdout) == (1, "first\n")
    assert "SyntaxError" in result.stderr
    assert "a.ipynb#3" in result.stderr

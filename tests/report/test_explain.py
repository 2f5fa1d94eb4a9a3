import pytest

from devfix.trace.files import write_trace

MODEL = """
    import torch
    from torch import nn


    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.tower = nn.Linear(2, 2).to("cuda:1")

        def forward(self, x):
            left = x.cuda()
            right = self.tower(x.to("cuda:1"))
            é = right.relu()
            return torch.cat((left, é), 1)
"""


@pytest.fixture(scope="module")
def traced(new_project):
    project = new_project()
    project.write("my nets/model.py", MODEL)
    project.write("my nets/main.py", "import torch, model\nmodel.Net()(torch.ones(1, 2))\n")
    (project.root / ".git").mkdir()
    write_trace(project.root / "run.trace", project.trace("my nets/main.py"))
    return project


def explained(project, place, traced=None, cwd="."):
    result = project.devfix("explain", place, "--trace", (traced or project).root / "run.trace", cwd=cwd)
    assert (result.returncode, result.stderr) == (0, "")
    return " ".join(result.stdout.split())


def test_a_mismatch_traces_each_tensor_to_its_placement(traced):
    text = explained(traced, "my nets/model.py:14")
    left, right = text.split("`é` is on cuda:1")
    assert "Mismatch in cat" in left
    assert "`left` is on cuda:0 my nets/main.py:2" in left
    assert "model.py:11 left = x.cuda() moved to cuda:0 (the current GPU)" in left
    assert 'model.py:8 self.tower = nn.Linear(2, 2).to("cuda:1")' in right


def test_a_line_that_works_is_found_from_the_current_folder(traced):
    text = explained(traced, "model.py:13", cwd="my nets")
    assert "Ran here my nets/model.py:13 right.relu() on cuda:1" in text
    assert "`right` was on cuda:1 at line 14 my nets/model.py:8" in text
    assert "Mismatch" not in text


def test_a_line_with_no_tensor_code_points_to_the_nearest(traced):
    assert "The nearest is on line 8." in explained(traced, "my nets/model.py:2")


def test_code_that_changed_since_is_not_shown(traced, project):
    project.write("my nets/model.py", "print('other code')\n" * 20)
    text = explained(project, "my nets/model.py:14", traced)
    assert "`é` is on cuda:1" in text
    assert "model.py is missing or has changed since it was traced" in text
    assert "other code" not in text

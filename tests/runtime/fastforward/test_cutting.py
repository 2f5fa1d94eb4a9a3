"""Real programs whose loops would take hours, and some whose loops only seem to."""

from pathlib import Path

import pytest

from devfix.trace.records import Crash, Cut, Mismatch, Notice, Progress, Visit

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "programs"


def copy(project, name):
    project.write(name, (PROGRAMS / name).read_bytes())
    return name


def assert_finished(trace, text):
    assert [crash.traceback for crash in trace.all(Crash)] == []
    assert trace.succeeded
    assert trace.all(Mismatch) == []
    marked = {number for number, line in enumerate(text.splitlines(), 1) if line.endswith("# reached")}
    assert marked - {visit.span.line for visit in trace.all(Visit)} == set()


def schedule(trace):
    return {(cut.loop, cut.iterations, cut.later, cut.runs_last) for cut in trace.all(Cut)}


def test_short_loops_data_loops_and_layer_loops_run_whole(project):
    with project.launcher(copy(project, "whole.py")) as launcher:
        trace = launcher.run(fast_forward=True)
    assert_finished(trace, "")
    assert trace.all(Cut) == []


@pytest.fixture(scope="module")
def shapes(new_project):
    project, live = new_project(), []
    with project.launcher(copy(project, "shapes.py"), on_record=live.append) as launcher:
        text = project.read("shapes.py")
        first = launcher.run(fast_forward=True)
        patch = "# Two more\n# lines.\n" + text.replace(
            "    step, taken", "    for _ in (): learn()\n    step, taken"
        )
        replay = launcher.run({"shapes.py": patch.encode()}, fast_forward=True, cuts=first.all(Cut))
    return {"text": text, "first": first, "patch": patch, "replay": replay, "live": live}


def test_every_shape_of_loop_ends_and_takes_its_rare_branches(shapes):
    assert_finished(shapes["first"], shapes["text"])
    assert {cut.loop for cut in shapes["first"].all(Cut)} == {
        "estimate_loss: for index",
        "like_nanogpt: while",
        "like_makemore: while",
        "LikeMinGPT.run: while",
        "like_the_word_language_model.train: for (index, start)",
        "like_the_word_language_model: for _epoch",
        "with_stages: for epoch",
        "with_history: for epoch",
        "while_below: while",
        "returning: while",
        "from_a_generator: for (inputs,)",
        "without_a_module: for step",
        "over_a_loader: for (inputs,)",
        "in_a_comprehension: [for (inputs,)]",
    }


def test_a_patched_program_replays_the_same_cuts(shapes):
    assert_finished(shapes["replay"], shapes["patch"])
    assert schedule(shapes["replay"]) == schedule(shapes["first"])


def test_a_cut_names_its_line_and_length(shapes):
    (cut,) = (cut for cut in shapes["first"].all(Cut) if cut.loop.startswith("over_a_loader"))
    assert "in tqdm(loader" in shapes["text"].splitlines()[cut.line - 1]
    assert (cut.path, cut.length) == ("shapes.py", 10**8)


def test_steps_are_reported_live_and_never_stored(shapes):
    assert max(record.steps for record in shapes["live"] if isinstance(record, Progress)) > 1
    assert shapes["first"].all(Progress) == []
    assert [notice for notice in shapes["first"].all(Notice) if notice.kind != "unprotected"] == []


def test_a_cut_loop_ends_on_its_last_item_where_that_can_be_indexed(project):
    with project.launcher(copy(project, "last_items.py")) as launcher:
        first = launcher.run(fast_forward=True)
        replay = launcher.run(fast_forward=True, cuts=first.all(Cut))
    for trace in (first, replay):
        assert_finished(trace, "")
    assert schedule(replay) == schedule(first)
    left_out = {cut.loop.partition(":")[0] for cut in first.all(Cut) if not cut.runs_last}
    assert left_out == {"before_an_exit", "over_a_stream"}


def test_ranks_share_a_cut(project):
    with project.launcher(copy(project, "ranks.py"), gpus=2) as launcher:
        first = launcher.run(fast_forward=True)
        replay = launcher.run(fast_forward=True, cuts=first.all(Cut))
    for trace in (first, replay):
        assert_finished(trace, project.read("ranks.py"))
    assert sorted(cut.loop for cut in first.all(Cut)) == ["train: for _", "train: for step"]
    assert schedule(replay) == schedule(first)


@pytest.mark.parametrize("name", ["with_lightning.py", "with_transformers.py"])
def test_a_trainer_stops_and_still_evaluates(project, name):
    with project.launcher(copy(project, name), gpus=1) as launcher:
        trace = launcher.run(fast_forward=True)
    assert_finished(trace, project.read(name))
    assert [cut.loop for cut in trace.all(Cut)] == ["<module>: Trainer.fit", "<module>: Trainer.evaluate"]


def test_slow_steps_get_a_notice_and_an_early_cut(project):
    project.write(
        "slow.py",
        """
        import time, torch
        model = torch.nn.Linear(2, 1).cuda()
        for step in range(1000):
            model(torch.ones(2).cuda())
            time.sleep(4)
        """,
    )
    with project.launcher("slow.py") as launcher:
        trace = launcher.run(fast_forward=True)
    assert any(
        notice.kind == "slow-steps" and "smaller batch" in notice.message for notice in trace.all(Notice)
    )
    assert [cut.iterations for cut in trace.all(Cut)] == [2]


def test_a_replay_ends_a_long_loop_that_the_first_run_never_reached(project):
    project.write(
        "late.py",
        """
        import time, torch
        model = torch.nn.Linear(2, 1)
        for step in range(10**6):
            model(torch.ones(2))
            time.sleep(0.1)
        """,
    )
    with project.launcher("late.py") as launcher:
        trace = launcher.run(fast_forward=True, cuts=())
    assert trace.succeeded
    assert trace.all(Cut)[0].iterations > 40

from devfix.report.progress import LiveProgress
from devfix.trace.records import Frame, Mismatch, Outcome, Span


def test_the_count_of_runs_allows_for_exploring_and_for_another_patch(capsys):
    frame = Frame(Span("main.py", 3, 0, 3, 1), "<module>")
    phases = ["exploring", "verifying 1 fix", "trying with no GPU", "verifying with no GPU"]
    phases += ["verifying in other runs", "verifying 2 fixes"]
    with LiveProgress() as progress:
        progress.on_phase("tracing")
        progress.on_record(Mismatch("1", "operands", "add", "", (frame,), (), "cuda:0", "healed"))
        for phase in phases:
            progress.on_record(Outcome(0, "", ()))
            progress.on_phase(phase)
    counts = [line.rpartition("run ")[2] for line in capsys.readouterr().err.splitlines()[2:]]
    assert counts == ["2 of about 4", *(f"{run} of about 6" for run in range(3, 7)), "7 of about 9"]


def test_a_finding_gets_its_own_line_beside_unfinished_ones(project):
    project.write(
        "main.py",
        """
        import os, time, torch
        x = torch.ones(1, device="cuda")
        os.write(1, b"\\r 50%")
        time.sleep(1)
        x + torch.ones(1)
        time.sleep(1)
        os.write(1, b"\\r100%\\nsum")
        x - torch.ones(1)
        time.sleep(0.1)
        os.write(1, b" 6\\nend")
        """,
    )
    lines = project.devfix("trace", "--gpus", "1", "-o", "t.jsonl", "main.py").stderr.splitlines()
    assert {"devfix: saw a device error at main.py:5", "devfix: saw a device error at main.py:8"} < {*lines}
    assert "end" in lines

from pathlib import Path

from devfix.trace.records import Crash, Notice

PROGRAMS = Path(__file__).parent / "programs"


def test_libraries_read_back_what_they_save_and_change_nothing(project):
    project.write("main.py", (PROGRAMS / "native_writers.py").read_bytes())
    for name in ("model.pt", "scripted.pt", "model.safetensors", "tokenizer.json", "array.npy", "array.h5"):
        project.write(name, "precious")
    project.write("values.bin", bytes(12))
    before = project.snapshot()

    trace = project.trace("main.py")

    assert trace.all(Crash) == []
    assert [notice for notice in trace.all(Notice) if notice.kind == "denied-write"] == []
    assert trace.succeeded
    assert project.snapshot() == before

"""What a run that nobody asked for can see and do."""

import sys

from devfix.launch import RunSpec
from devfix.launch.lanes import Lanes, Sealed

PROGRAM = """
    import os, shutil, sys, urllib.request
    import requests
    step, url = sys.argv[1:]
    if step == "first":
        os.makedirs("out/deep")
        open("out/deep/last.pt", "w").write("saved")
        os.remove("old.txt")
        urllib.request.urlopen(f"{url}/data.zip").read()
        requests.get(f"{url}/more.zip")
    elif step == "change":
        assert not os.path.exists("old.txt")
        open("out/deep/last.pt", "a").write(" and changed")
        assert open("out/deep/last.pt").read() == "saved and changed"
        shutil.rmtree("out")
    elif step == "read":
        assert os.listdir("out") == ["deep"] and open("out/deep/last.pt").read() == "saved"
    elif step == "replay":
        assert urllib.request.urlopen(f"{url}/data.zip").read() == b"/data.zip"
        assert requests.get(f"{url}/more.zip").text == "/more.zip"
    elif step == "download":
        urllib.request.urlopen(f"{url}/other.zip")
    elif step == "upload":
        requests.post(url, "weights")
    elif step == "fill":
        raise OSError(28, os.strerror(28))
"""


def test_it_has_the_first_runs_files_and_downloads_and_reaches_not_even_an_allowed_host(project, service):
    project.write("main.py", PROGRAM)
    project.write("old.txt", "old")
    before, allowed = project.snapshot(), (service.address,)
    words = "--", sys.executable, "main.py", "first", service.url
    with project.launcher(*words, allow_network=allowed) as main:
        first = main.run(keep_in=main.folder / "first")
        assert first.succeeded
        # As after a long run, for which a second lane pays.
        main.run_seconds *= 1000
        lanes = Lanes(main, first)
        sealed = Sealed(lanes, main.workload.program)

        def run(step):
            return sealed.run(RunSpec(arguments=(step, service.url), starts_from=main.folder / "first"))

        traces = lanes.each(run, ["change", "read", "replay", "download", "upload", "fill", "read"])
        lanes.close()
    assert [each.succeeded for each in traces] == [True, True, True, False, True, False, True]
    assert service.requests == [("GET", "/data.zip"), ("GET", "/more.zip")]
    assert project.snapshot() == before

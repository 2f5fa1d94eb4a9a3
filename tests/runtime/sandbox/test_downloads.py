"""What a program downloads is fetched once for all the runs, and nothing else passes from one to the next."""

import collections
import gzip
import io
import itertools
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

DATA = bytes(range(256)) * 1200
RUNS = 3


def archive(name):
    packed = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed, "w") as file:
            file.writestr("from-zip", DATA)
    else:
        with tarfile.open(fileobj=packed, mode="w") as file:
            member = tarfile.TarInfo("from-tar")
            member.size = len(DATA)
            file.addfile(member, io.BytesIO(DATA))
    return packed.getvalue()


class Files(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    serial = itertools.count()

    def do_PUT(self):
        self.server.uploaded = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200, b"", {"Content-Length": 0})

    def do_GET(self):
        name, _, signature = self.path[1:].partition("?")
        if "signed" in name and not signature:
            return self.reply(
                302, b"moved", {"Location": f"/{name}?{next(self.serial)}", "Content-Length": 5}
            )
        self.server.asked[self.command, name] += 1
        body, headers = DATA, {}
        if name in ("status", "changing.txt"):
            body, headers = str(next(self.serial)).encode(), {"Content-Type": "text/plain"}
        elif name.endswith((".zip", ".tar")):
            body = archive(name)
        elif name == "uploaded.pt":
            body = self.server.uploaded
        elif "gzipped" in name:
            body, headers = gzip.compress(DATA), {"Content-Encoding": "gzip"}
        if "chunked" in name:
            chunks = [body[:1000], body[1000:], b""]
            body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
            return self.reply(200, body, {"Transfer-Encoding": "chunked"})
        if name == "unsized.bin":
            return self.reply(200, body, {"Connection": "close"})
        is_cut_off = name == "flaky.bin" and self.server.asked["GET", name] == 1
        self.close_connection |= is_cut_off
        return self.reply(200, body[:100] if is_cut_off else body, headers | {"Content-Length": len(body)})

    do_HEAD = do_GET

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.asked, server.url = collections.Counter(), f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # A client may hang up early.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def asked(server, new_project, tmp_path_factory):
    """How often the server was asked for each thing, in the first run and in the later ones."""
    project = new_project()
    project.write("main.py", (Path(__file__).parent / "programs" / "downloader.py").read_bytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
        with project.launcher("main.py", server.url, gpus=1, allow_network=["127.0.0.1"]) as launcher:
            assert launcher.run().succeeded
            first = server.asked.copy()
            assert all(launcher.run().succeeded for _ in range(RUNS - 1))
    assert list(project.snapshot()) == ["main.py"]
    return first, server.asked - first


def test_only_what_may_have_changed_is_asked_for_again(asked):
    first, later = asked
    assert len(first) > 20
    assert later == {
        ("GET", "status"): 4 * (RUNS - 1),
        ("GET", "abandoned.bin"): RUNS - 1,
        ("GET", "changing.txt"): RUNS - 1,
        ("GET", "uploaded.pt"): RUNS - 1,
    }


def test_a_download_that_broke_off_or_went_to_a_real_cache_is_not_kept(
    project, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    project.write(
        "main.py",
        f"""
        import os, shutil, urllib.request
        os.makedirs(folder := os.environ["TORCH_HOME"] + "/hub/checkpoints", exist_ok=True)
        with open(folder + "/model.bin", "wb") as file:
            shutil.copyfileobj(urllib.request.urlopen("{server.url}/model.bin"), file)
        urllib.request.urlretrieve("{server.url}/flaky.bin", "flaky.bin")
        """,
    )
    with project.launcher("--", sys.executable, "main.py") as launcher:
        # The first run fails and is repeated, since it has added a download to a real cache.
        assert [launcher.run().succeeded for _ in range(2)] == [True, True]
    assert (server.asked["GET", "model.bin"], server.asked["GET", "flaky.bin"]) == (3, 2)


def test_a_fix_downloads_once_and_never_resumes(project, server):
    project.write(
        "main.py",
        f"""
        import os, urllib.request
        import torch

        os.makedirs("data", exist_ok=True)
        if not os.path.exists("data/train.bin"):
            urllib.request.urlretrieve("{server.url}/train.bin", "data/train.bin")
        assert not os.path.exists("data/last.pt")
        model = torch.nn.Linear(2, 2).cuda()
        x = torch.tensor([float(os.path.getsize("data/train.bin")), 1.0])
        torch.save(model(x), "data/last.pt")
        """,
    )
    result = project.devfix("fix", "--gpus", "1", "--apply", "main.py", env={"no_proxy": "127.0.0.1"})
    assert result.returncode == 0 and "Applied 1 fix" in result.stdout, result.stdout + result.stderr
    assert server.asked["GET", "train.bin"] == 1
    assert list(project.snapshot()) == ["main.py"]

"""Writes through the standard library in many ways, and reads each result back."""

import bz2
import glob
import gzip
import io
import logging
import mmap
import os
import pickle
import shelve
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

logging.basicConfig(filename="log.txt", format="%(message)s")
logging.error("new")
assert Path("log.txt").read_text() == "old\nnew\n"

with open("data.bin", "rb") as file:
    os.fchmod(file.fileno(), 0o400)
with open("data.bin", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
    mapped[:2] = b"xy"
    assert isinstance(file.raw, io.FileIO)
os.chmod("data.bin", 0o600)
os.utime("data.bin", (1, 1))
assert (Path("data.bin").read_bytes(), os.stat("data.bin").st_mtime) == (b"xy23", 1)

os.link("main.py", "backup.py")
Path("backup.py").write_text("overwritten")

with io.FileIO("raw.bin", "w") as file:
    file.write(b"raw")
for module in (gzip, bz2):
    with module.open("packed", "wb") as file:
        file.write(b"text")
    with module.open("packed") as file:
        assert file.read() == b"text"

with sqlite3.connect("runs.db") as connection:
    connection.execute("insert into t values (1)")
assert sqlite3.connect("file:runs.db?mode=ro", uri=True).execute("select x from t").fetchall() == [(1,)]
with shelve.open("shelf", writeback=True) as shelf:
    shelf["key"] = 1
with shelve.open("shelf", "r") as shelf:
    assert shelf["key"] == 1

assert os.system("mkdir -p out/deep") == 0
shutil.copy("raw.bin", "out/deep")
shutil.copytree("out", "copy")
with tarfile.open(shutil.make_archive("archive", "tar", "copy")) as archive:
    assert "./deep/raw.bin" in archive.getnames()
assert sorted(glob.glob("*/**/*.bin", recursive=True)) == ["copy/deep/raw.bin", "out/deep/raw.bin"]
with tempfile.TemporaryDirectory(dir=".") as folder, tempfile.TemporaryFile(dir=folder) as file:
    file.write(b"scratch")
assert not os.path.exists(folder)

Path("generated.py").write_text(
    "import os\nVALUE = open('../raw.bin').read() if __name__ == '__main__' else 1"
)
assert __import__("generated").VALUE == 1
subprocess.run([sys.executable, "../generated.py"], cwd="out", check=True)
subprocess.run([sys.executable, "-c", "open('child.txt', 'w').write('child')"], env={}, check=True)
assert Path("child.txt").read_text() == "child"

assert pickle.loads(pickle.dumps(open)) is open
with open("/dev/stderr", "w") as stream, open(os.devnull, "w") as nothing:
    print(end="", file=stream)
    print("dropped", file=nothing)

"""Libraries that open files from native code, on data that was there before the run."""

import os
import sqlite3
import subprocess
import sys
import textwrap
import venv

import pytest

from devfix.runtime.sandbox.files.overlay import MAX_COPY_BYTES
from devfix.trace.records import Notice

PRELUDE = """\
import os, sys

def show(expression):
    try:
        result = eval(expression)
    except Exception as error:
        result = f"raises {type(error).__name__}"
    print(expression, "->", result, flush=True)
"""


@pytest.fixture
def compare(project, capsys):
    """`setup` makes real files. Each line of `steps` must then give what it gives in plain Python.

    A step must raise exactly if it ends in `# fails`, so that two runs cannot agree by both being broken.
    """

    def compare(shared, setup, steps, python=sys.executable):
        def plain(script):
            return subprocess.check_output([python, script], cwd=project.root, text=True).splitlines()

        steps = textwrap.dedent(steps).strip().splitlines()
        shared = PRELUDE + textwrap.dedent(shared)
        project.write("setup.py", shared + textwrap.dedent(setup))
        project.write("main.py", shared + "".join(f"show({step!r})\n" for step in steps))
        plain("setup.py")
        before = project.snapshot()

        # As a command, so that torch is not preloaded.
        trace = project.trace("--", python, "main.py")

        assert project.snapshot() == before
        expected = plain("main.py")
        assert ["-> raises" in line for line in expected] == [step.endswith("# fails") for step in steps]
        assert [line for line in capsys.readouterr().err.splitlines() if " -> " in line] == expected
        assert trace.succeeded

    return compare


SQLITE = """
    import sqlite3

    def sql(name, statement="select x from t", connect=sqlite3.connect):
        connection = connect(name, uri=name.startswith("file:"), isolation_level=None)
        rows = connection.execute(statement).fetchall()
        connection.close()
        return rows

    def create(name, journal="delete"):
        connection = sqlite3.connect(name, isolation_level=None)
        connection.execute(f"pragma journal_mode={journal}")
        connection.executescript("create table t(x); insert into t values (1)")
        return connection
"""


def test_sqlite_by_every_kind_of_name(compare):
    compare(
        SQLITE,
        """
        for name in ("a.db", "b c.db", "moved.db", "gone.db"):
            create(name).close()
        """,
        """
        sql("file:a.db?mode=ro")
        sql("file:a.db?mode=ro", "delete from t")  # fails
        sql("a.db", "insert into t values (2)"), sql("file:a.db?mode=ro"), sql("file:a.db")
        sql("file:b%20c.db?mode=rw", "insert into t values (3)"), sql("b c.db")
        sql("file:absent.db?mode=rw", "select 1")  # fails
        sql("absent/a.db", "select 1")  # fails
        [sql(name, "create table t(x)") for name in ("", ":memory:", "file::memory:", "file:m?mode=memory")]
        os.rename("moved.db", "new.db"), sql("file:new.db?mode=ro"), sql("new.db")
        os.remove("gone.db"), sql("gone.db", "select * from sqlite_master")
        sorted(os.listdir())
        """,
    )


def test_sqlite_after_a_crash_and_in_wal_mode(compare):
    compare(
        SQLITE,
        """
        create("closed.db", "wal").close()
        kept = [create("logged.db", "wal"), create("read.db", "wal"), torn := create("torn.db")]
        torn.executemany("insert into t values (?)", [("old" * 1000,)] * 50)
        # The cache is too small for the change, so some of it reaches the file.
        torn.executescript("pragma cache_size=1; begin; update t set x = replace(x, 'old', 'new')")
        os._exit(0)
        """,
        """
        sql("logged.db", "insert into t values (2)"), sql("logged.db"), sql("logged.db")
        sql("file:read.db?mode=ro")
        sql("file:closed.db?mode=ro")
        sql("torn.db", "select count(*) from t where x like '%new%'"), os.path.exists("torn.db-journal")
        sql("logged.db", "delete from t"), sql("logged.db"), os.path.exists("logged.db-wal")
        """,
    )


def test_sqlite_that_was_imported_before_devfix_entered(compare, tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    [packages] = (tmp_path / "other").glob("lib/*/site-packages")
    (packages / "early.pth").write_text("import sqlite3\n")
    steps = """
        sql("a.db", "insert into t values (2)"), sql("a.db", connect=sqlite3.dbapi2.connect)
    """
    compare(SQLITE, 'create("a.db").close()', steps, python=str(tmp_path / "other/bin/python"))


def test_a_database_too_big_to_copy_is_read_only(project, capsys):
    big = project.root / "big.db"
    connection = sqlite3.connect(big)
    connection.executescript("create table t(x); insert into t values (1)")
    connection.close()
    content = big.read_bytes()
    os.truncate(big, 2 * MAX_COPY_BYTES)
    source = """
        import sqlite3
        connection = sqlite3.connect("big.db")
        print(connection.execute("select x from t").fetchall())
        connection.execute("delete from t")
    """
    project.write("main.py", source)

    assert not project.trace("--", sys.executable, "main.py").succeeded

    said = capsys.readouterr().err
    assert said.startswith("[(1,)]\n")
    assert "readonly database" in said
    with open(big, "rb") as file:
        assert file.read(len(content)) == content


@pytest.mark.parametrize("kind", ["ndbm", "gnu"])
def test_dbm(compare, kind):
    # Many builds of Python lack these modules, and the system's often has one.
    check = f"import sys, dbm.{kind}; assert sys.version_info >= (3, 11)"
    pythons = filter(os.path.exists, (sys.executable, "/usr/bin/python3"))
    able = [
        each for each in pythons if not subprocess.run([each, "-c", check], capture_output=True).returncode
    ]
    if not able:
        pytest.skip(f"no Python here has dbm.{kind}")
    compare(
        f"""
        import dbm.{kind}, glob

        def use(name, flag, **new):
            with dbm.{kind}.open(name, flag) as database:
                for key, value in new.items():
                    database[key] = value
                return sorted((key, database[key]) for key in database.keys())
        """,
        """
        for name in ("kept", "emptied", "gone", "moved"):
            use(name, "c", old="1")
        """,
        """
        use("kept", "r")
        use("kept", "w", new="2"), use("kept", "r")
        use("emptied", "n", new="2"), use("emptied", "r")
        use("fresh", "c", new="2"), use("fresh", "r"), dbm.whichdb("fresh")
        [os.rename(name, "re" + name) for name in glob.glob("moved*")], use("removed", "r")
        [os.remove(name) for name in glob.glob("gone*")]
        use("gone", "r")  # fails
        use("absent", "r")  # fails
        sorted(os.listdir())
        """,
        python=able[0],
    )


def test_lmdb(compare):
    pytest.importorskip("lmdb")
    compare(
        """
        import lmdb

        def use(path, key=None, opener=lmdb.open, **options):
            with opener(path, **options) as database, database.begin(write=bool(key)) as transaction:
                if key:
                    transaction.put(key, b"")
                return [key for key, _ in transaction.cursor()]
        """,
        """
        for name in ("data", "other", "moved"):
            use(name, b"old")
        use("single", b"old", subdir=False)
        os.mkdir("empty")
        """,
        """
        use("data", readonly=True), use("single", readonly=True, subdir=False)
        use("data", b"new"), use("data"), use("data", readonly=True)
        use("empty", b"new"), use("empty", readonly=True)
        use("single", b"new", subdir=False), use("single", readonly=True, subdir=False)
        use("other", b"new", lmdb.Environment), use("other", opener=lmdb.Environment, readonly=True)
        os.rename("moved", "renamed"), use("renamed", readonly=True)
        isinstance(lmdb.open("fresh"), lmdb.Environment)
        use("absent", readonly=True)  # fails
        """,
    )


def test_h5py(compare):
    pytest.importorskip("h5py")
    compare(
        """
        import h5py

        def use(name, mode="r", key=None):
            with h5py.File(name, mode) as file:
                if key:
                    file[key] = [1]
                return list(file)
        """,
        """
        for name in ("a.h5", "b.h5", "c.h5", "d.h5"):
            use(name, "w", "old")
        """,
        """
        use("a.h5"), use("a.h5", "r+", "new"), use("a.h5", "a", "newer"), use("a.h5")
        use("b.h5", "w", "new"), use("b.h5")
        use("c.h5", "x")  # fails
        use("d.h5", "w-")  # fails
        use("c.h5"), use("d.h5")
        use("fresh.h5", "x", "new"), h5py.is_hdf5("fresh.h5")
        use("absent.h5", "r+")  # fails
        use("absent/a.h5", "w")  # fails
        sorted(os.listdir())
        """,
    )


def test_pyarrow(compare):
    pytest.importorskip("pyarrow")
    compare(
        """
        import pyarrow
        from pyarrow import feather, parquet

        old, new = pyarrow.table({"old": [1]}), pyarrow.table({"new": [2, 3]})

        def part(path, value):
            parquet.write_table(pyarrow.table({"x": [value]}), path)

        def parts(source):
            return parquet.read_table(source)["x"].to_pylist()
        """,
        """
        parquet.write_table(old, "a.parquet")
        feather.write_feather(old, "a.feather")
        open("mapped", "w").write("0123")
        for folder in ("parts", "fewer", "moved"):
            os.mkdir(folder)
            part(f"{folder}/0.parquet", 0)
            part(f"{folder}/1.parquet", 1)
        """,
        """
        parquet.write_table(new, "a.parquet"), parquet.read_table("a.parquet").to_pydict()
        parquet.ParquetFile("a.parquet").read().to_pydict()
        parquet.read_metadata("a.parquet").num_rows, parquet.read_schema("a.parquet").names
        feather.write_feather(new, "a.feather"), feather.read_table("a.feather").to_pydict()
        pyarrow.memory_map("mapped", "r+").write(b"xy"), pyarrow.memory_map("mapped").read()
        parts("parts")
        part("parts/1.parquet", 10), part("parts/2.parquet", 20), parts("parts")
        parquet.ParquetDataset(["parts/0.parquet", "parts/1.parquet"]).read().to_pydict()
        os.remove("fewer/0.parquet"), parts("fewer")
        os.rename("moved", "renamed"), parts("renamed")
        os.makedirs("fresh/k=1"), part("fresh/k=1/0.parquet", 5), parquet.read_table("fresh").to_pydict()
        part("absent/0.parquet", 0)  # fails
        """,
    )


def test_opencv(compare):
    pytest.importorskip("cv2")
    compare(
        """
        import cv2, numpy, shutil

        def image(value):
            return numpy.full((16, 16, 3), value, "uint8")

        def film(name, count):
            writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"MJPG"), 1, (16, 16))
            for _ in range(count):
                writer.write(image(0))
            writer.release()
            return isinstance(writer, cv2.VideoWriter)

        def frames(name):
            return cv2.VideoCapture(name).get(cv2.CAP_PROP_FRAME_COUNT)
        """,
        """
        cv2.imwrite("a.png", image(1))
        cv2.imwrite("gone.png", image(1))
        os.mkdir("album"), cv2.imwrite("album/a.png", image(1))
        film("a.avi", 1)
        """,
        """
        cv2.imread("a.png").max(), frames("a.avi")
        cv2.imread("a.png/b.png"), cv2.imwrite("a.png/b.png", image(2))
        cv2.imwrite(filename="a.png", img=image(2)), cv2.imread(filename="a.png").max()
        film("a.avi", 3), frames("a.avi")
        os.remove("gone.png"), cv2.imread("gone.png")
        cv2.imwrite("absent/a.png", image(2))
        cv2.imread("a.png/b/c.png"), cv2.imread("a.png/"), cv2.VideoCapture("a.avi/b.avi").isOpened()
        shutil.rmtree("album"), open("album", "w").close(), cv2.imread("album/a.png")
        cv2.imwrite("album/a.png", image(2))
        cv2.VideoCapture().isOpened()
        """,
    )


def test_tokenizers(compare):
    pytest.importorskip("tokenizers")
    compare(
        """
        from tokenizers import Tokenizer
        from tokenizers.models import BPE, WordLevel, WordPiece

        def save(word):
            Tokenizer(BPE({word: 0}, [])).save("tokenizer.json")
            BPE({word: 0}, []).save("model")
            WordPiece({word: 0}).save("model")

        def words(model):
            return Tokenizer(model).get_vocab()
        """,
        """
        os.mkdir("model")
        save("old")
        """,
        """
        Tokenizer.from_file("tokenizer.json").get_vocab()
        save("new"), Tokenizer.from_file("tokenizer.json").get_vocab()
        BPE.read_file("model/vocab.json", "model/merges.txt")
        words(BPE.from_file("model/vocab.json", merges="model/merges.txt"))
        WordPiece.read_file("model/vocab.txt"), words(WordPiece.from_file("model/vocab.txt"))
        WordLevel.read_file("model/vocab.json"), words(WordLevel.from_file("model/vocab.json"))
        BPE().save("absent")  # fails
        """,
    )


def test_sentencepiece(compare):
    pytest.importorskip("sentencepiece")
    compare(
        """
        from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

        def train(text):
            with open("a.model", "wb") as file:
                SentencePieceTrainer.train(
                    sentence_iterator=iter([text]), model_writer=file, model_type="char", minloglevel=2
                )

        def size(method):
            processor = SentencePieceProcessor()
            getattr(processor, method)("a.model")
            return len(processor)
        """,
        'train("ab")',
        """
        size("Load")
        train("abcdef"), len(SentencePieceProcessor(model_file="a.model"))
        size("Load"), size("load"), size("LoadFromFile"), size("load_from_file")
        """,
    )


def test_memmap(compare):
    compare(
        "import numpy\n",
        """
        for name in ("a.bin", "b.bin"):
            numpy.ones(4, "uint8").tofile(name)
        numpy.save("a.npy", numpy.ones(4))
        """,
        """
        numpy.memmap("a.bin", mode="c").fill(2), numpy.fromfile("a.bin", "uint8")
        numpy.memmap("a.bin").fill(3), numpy.memmap("a.bin", "uint8", "r")
        numpy.memmap("b.bin", mode="w+", shape=2)[:1].fill(4), numpy.fromfile("b.bin", "uint8")
        numpy.load("a.npy", mmap_mode="r+").fill(5), numpy.load("a.npy")
        numpy.memmap("absent.bin")  # fails
        """,
    )


def test_big_files_are_mapped_privately(project, capsys):
    big = project.write("big.bin", b"\1")
    os.truncate(big, MAX_COPY_BYTES + 1)
    source = """
        import numpy, torch
        for mapped in (
            torch.from_file("big.bin", True, 1, dtype=torch.uint8),
            torch.from_file("big.bin", shared=True, size=1, dtype=torch.uint8),
            torch.UntypedStorage.from_file("big.bin", shared=True, nbytes=1),
            numpy.memmap("big.bin", "uint8", "r+"),
        ):
            mapped[0] += 1
            print(int(mapped[0]))
    """
    project.write("main.py", source)

    trace = project.trace("main.py")

    assert capsys.readouterr().err == "2\n" * 4
    assert [notice for notice in trace.all(Notice) if notice.kind == "denied-write"] == []
    with open(big, "rb") as file:
        assert file.read(1) == b"\1"

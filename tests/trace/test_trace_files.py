import json
import os
import threading
import typing
from pathlib import Path

import pytest

from devfix.common.errors import DevfixError
from devfix.trace.files import (
    MAX_LINE_BYTES,
    MAX_TRACE_BYTES,
    PartReader,
    PartWriter,
    read_trace,
    write_trace,
)
from devfix.trace.model import Trace
from devfix.trace.records import Mismatch, Notice, OpenCheckpoints, Outcome, Progress, Record, SourceFile

# Never record this again: it stands for the traces that users already have.
VERSION_1 = Path(__file__).parent / "version-1.trace"
HEADER = b'{"format":"devfix-trace","version":1}\n'


def test_a_stored_version_1_trace_opens_whole():
    trace = read_trace(VERSION_1)
    assert len(trace.records) == len(VERSION_1.read_text().splitlines()) - 2
    healed = next(mismatch for mismatch in trace.all(Mismatch) if mismatch.action == "healed")
    assert {operand.device for operand in healed.operands} == {"cpu", "cuda:0"}
    assert all(trace.chain(operand.origin) for operand in healed.operands)
    assert (healed.frames[0].span.path, trace.status) == ("train.py", 1)


def test_a_trace_survives_a_round_trip(tmp_path):
    trace = Trace([*read_trace(VERSION_1), SourceFile("caf\udce9/é\n.py", "0")])
    write_trace(tmp_path / "a.trace", trace)
    assert read_trace(tmp_path / "a.trace").records == trace.records
    assert os.listdir(tmp_path) == ["a.trace"]


def test_what_a_later_release_adds_is_skipped(tmp_path):
    records = b'{"record":"Novel"}\n{"record":"Outcome","status":0,"novel":[1]}\n{"end":2}\n'
    (tmp_path / "a.trace").write_bytes(HEADER + records)
    assert read_trace(tmp_path / "a.trace").records == (Outcome(0),)


def test_a_trace_cut_anywhere_is_refused(tmp_path):
    whole = VERSION_1.read_bytes()
    line_ends = [index + 1 for index, byte in enumerate(whole[:-1]) if byte == ord("\n")]
    for length in [*line_ends, *range(line_ends[0], len(whole) - 1, 211), len(whole) - 2]:
        (tmp_path / "a.trace").write_bytes(whole[:length])
        with pytest.raises(DevfixError, match="cut off"):
            read_trace(tmp_path / "a.trace")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a devfix trace"),
        (b"\x80\x04cos\nsystem\n", "not a devfix trace"),
        (b'{"format":"devfix-trace","version":2}\n', "version 2, which is newer"),
        (b'{"format":"devfix-trace","version":"1"}\n', "no valid version"),
        (HEADER + b"[]\n", "damaged at line 2"),
        (HEADER + b"[" * 100_000 + b"\n", "damaged at line 2"),
        (HEADER + b'{"record":"Outcome","status":"0"}\n', "Outcome.status cannot be '0'"),
        (HEADER + b'{"record":"Outcome"}\n', "lacks a required field"),
        (HEADER + b'{"record":"SourceFile","path":"../x.py","sha256":""}\n', "outside the project"),
        (HEADER + b'{"record":"SourceFile","path":"/x.py","sha256":""}\n', "outside the project"),
        (HEADER + b'{"end":1}\n', "footer does not match"),
        (HEADER + b'{"end":0}\n' + HEADER, "footer does not match"),
        (HEADER + b" " * (MAX_LINE_BYTES + 1), "line 2 .* over the limit of 4 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message(tmp_path, content, message):
    (tmp_path / "a.trace").write_bytes(content)
    with pytest.raises(DevfixError, match=message):
        read_trace(tmp_path / "a.trace")


def test_an_oversized_missing_or_unwritable_file_gets_a_message(tmp_path):
    (tmp_path / "a.trace").write_bytes(HEADER)
    os.truncate(tmp_path / "a.trace", MAX_TRACE_BYTES + 1)
    with pytest.raises(DevfixError, match="over the limit of 256 MiB"):
        read_trace(tmp_path / "a.trace")
    with pytest.raises(DevfixError, match="cannot read the trace"):
        read_trace(tmp_path / "absent")
    with pytest.raises(DevfixError, match="cannot write the trace"):
        write_trace(tmp_path / "absent" / "a.trace", Trace())


def test_threads_share_a_part_and_an_unfinished_line_waits(tmp_path):
    writer, reader = PartWriter(str(tmp_path)), PartReader(tmp_path)
    records = [Notice("fault", str(number) * 5000) for number in range(40)]
    threads = [threading.Thread(target=writer.write, args=[record]) for record in records]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    [part] = tmp_path.iterdir()
    with open(part, "ab", buffering=0) as file:
        file.write(b'{"record":"Outcome",')
        assert set(reader.poll()) == set(records)
        file.write(b'"status":0}\n')
        assert reader.poll() == [Outcome(0)]


def test_the_documentation_has_every_record_and_a_valid_example(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "formats.md").read_text().partition("\n## Traces\n")[2]
    assert all(
        f"| `{kind.__name__}` |" in page
        for kind in typing.get_args(Record)
        if kind not in (Progress, OpenCheckpoints)
    )
    example = page.partition("```json\n")[2].partition("```")[0]
    (tmp_path / "a.trace").write_text(example)
    assert len(read_trace(tmp_path / "a.trace").records) == json.loads(example.splitlines()[-1])["end"]


def test_a_part_that_is_kept_open_survives_the_loss_of_its_descriptor(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    writer, notices = PartWriter(str(parts), keeps_open=True), [Notice("fault", each) for each in "abc"]
    os.close(descriptor := os.open(os.devnull, os.O_RDONLY))  # The next to be opened gets this number.
    writer.write(notices[0])
    os.close(descriptor)
    writer.write(notices[1])
    with open(tmp_path / "own.txt", "w") as own:
        os.dup2(own.fileno(), descriptor)
        writer.write(notices[2])
    os.close(descriptor)
    assert PartReader(parts).poll() == notices
    assert (tmp_path / "own.txt").read_text() == ""

"""Saves through libraries that open files from native code, and loads each result back."""

import importlib.util
import os
from pathlib import Path

import numpy
import safetensors.torch
import tokenizers
import torch
import torch.distributed

ones = torch.ones(3)
os.makedirs("out")

for path in ("model.pt", Path("out/model.pt"), "out/modèle.pt"):
    torch.save({"weight": ones}, path)
    assert torch.load(path)["weight"].equal(ones)
assert torch.load("model.pt", mmap=True)["weight"].equal(ones)
try:
    torch.save(ones, "missing/model.pt")
except RuntimeError as error:
    assert "does not exist" in str(error)
else:
    raise AssertionError("saved into a folder that does not exist")

torch.jit.save(torch.jit.script(torch.nn.ReLU()), "scripted.pt")
assert torch.jit.load("scripted.pt")(ones).equal(ones)

torch.from_file("values.bin", shared=True, size=3).fill_(1)
assert torch.from_file("values.bin", size=3).equal(ones)

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
    ones.sum()
profile.export_chrome_trace("out/profile.json")
assert os.path.getsize("out/profile.json")

store = torch.distributed.FileStore("rendezvous", 1)
store.set("key", "value")
assert store.get("key") == b"value"

safetensors.torch.save_file({"weight": ones}, "model.safetensors")
assert safetensors.torch.load_file("model.safetensors")["weight"].equal(ones)
with safetensors.safe_open("model.safetensors", "pt") as file:
    assert list(file.keys()) == ["weight"]

tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0}, []))
tokenizer.save("tokenizer.json")
assert tokenizers.Tokenizer.from_file("tokenizer.json").get_vocab() == {"a": 0}
tokenizer.model.save("out")
assert tokenizers.models.BPE.from_file("out/vocab.json", "out/merges.txt").token_to_id("a") == 0

array = numpy.arange(4, dtype="uint8").reshape(2, 2)
numpy.save("array.npy", array)
numpy.savetxt("array.txt", array)
array.tofile("array.bin")
assert numpy.load("array.npy", mmap_mode="r").sum() == numpy.loadtxt("array.txt").sum() == 6
assert numpy.fromfile("array.bin", "uint8").sum() == 6

if importlib.util.find_spec("h5py"):
    import h5py

    with h5py.File("array.h5", "w") as file:
        file["first"] = array
    with h5py.File("array.h5", mode="a") as file:
        file["second"] = array
    assert list(h5py.File("array.h5")) == ["first", "second"]

if importlib.util.find_spec("pyarrow"):
    import pyarrow.feather
    import pyarrow.parquet

    table = pyarrow.table({"x": [1]})
    pyarrow.parquet.write_table(table, "table.parquet")
    pyarrow.feather.write_feather(table, "table.feather")
    assert pyarrow.parquet.read_table("table.parquet") == pyarrow.feather.read_table("table.feather") == table
    assert pyarrow.ipc.open_file(pyarrow.memory_map("table.feather")).read_all() == table

if importlib.util.find_spec("cv2"):
    import cv2

    assert cv2.imwrite("image.png", array)
    assert cv2.imread("image.png", cv2.IMREAD_GRAYSCALE).sum() == 6
    video = cv2.VideoWriter("video.avi", cv2.VideoWriter.fourcc(*"MJPG"), 1, (16, 16))
    video.write(numpy.zeros((16, 16, 3), "uint8"))
    video.release()
    assert cv2.VideoCapture("video.avi").read()[0]

if importlib.util.find_spec("lmdb"):
    import lmdb

    with lmdb.open("database") as database, database.begin(write=True) as transaction:
        transaction.put(b"key", b"value")
    assert lmdb.open("database", readonly=True).begin().get(b"key") == b"value"

if importlib.util.find_spec("sentencepiece"):
    import sentencepiece

    with open("pieces.model", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["ab ba"]), model_writer=file, model_type="char", minloglevel=2
        )
    assert sentencepiece.SentencePieceProcessor(model_file="pieces.model").encode("ab")

if importlib.util.find_spec("tensorboard"):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter("runs") as writer:
        writer.add_scalar("loss", 1.0)
    assert os.listdir("runs")

"""Fetches what is missing in each of the usual ways, and saves a checkpoint beside it."""

import io
import os
import sys
import tarfile
import urllib.request
import zipfile
from pathlib import Path

import httpx
import requests
import torch

base, data = sys.argv[1], Path("data")
assert not data.exists(), "an earlier run left something"
data.mkdir()
DATA = bytes(range(256)) * 1200

urllib.request.urlretrieve(f"{base}/urlretrieve.bin", data / "urlretrieve")
(data / "unsized").write_bytes(urllib.request.urlopen(f"{base}/unsized.bin").read())
torch.hub.download_url_to_file(f"{base}/hub.bin", str(data / "hub"), progress=False)
with requests.Session() as session:
    for name in "requests", "chunked", "gzipped", "signed":
        with session.get(f"{base}/{name}.bin", stream=True) as response, open(data / name, "wb") as file:
            file.writelines(response.iter_content(1000))
        assert session.get(f"{base}/status").ok
with httpx.Client(follow_redirects=True) as client:
    for name in "httpx", "httpx-chunked", "httpx-gzipped", "httpx-signed":
        assert client.head(f"{base}/{name}.bin").is_success
        (data / name).write_bytes(client.get(f"{base}/{name}.bin").content)
    # As the Hugging Face Hub does.
    head = client.head(
        f"{base}/hub-signed.bin", headers={"Accept-Encoding": "identity"}, follow_redirects=False
    )
    assert client.get(base + head.headers["Location"]).content == DATA
zipfile.ZipFile(io.BytesIO(requests.get(f"{base}/archive.zip").content)).extractall(data)

# As torchvision does: follow the redirects, download from where they end, and unpack.
with urllib.request.urlopen(urllib.request.Request(f"{base}/signed.tar", method="HEAD")) as response:
    url = response.url
urllib.request.urlretrieve(url, "archive.tar")
with tarfile.open("archive.tar") as archive:
    archive.extractall(data, filter="data")
os.remove("archive.tar")

assert [file.read_bytes() == DATA for file in data.iterdir()] == [True] * 13
assert urllib.request.urlopen(f"{base}/abandoned.bin").read(5) == DATA[:5]
cached = Path(torch.hub.get_dir(), "cached.bin")
if not cached.exists():
    cached.parent.mkdir(parents=True, exist_ok=True)
    torch.hub.download_url_to_file(f"{base}/cached.bin", str(cached), progress=False)
assert requests.get(f"{base}/changing.txt").text != requests.get(f"{base}/changing.txt").text

torch.save(torch.ones(2).cuda(), data / "checkpoint.pt")
own = os.urandom(8)
requests.put(f"{base}/uploaded.pt", own)
assert requests.get(f"{base}/uploaded.pt").content == own

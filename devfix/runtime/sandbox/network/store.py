"""Answers a download with the response that an earlier run got.

What is kept is the response, and no file that the program made of it. So each run finds its data missing,
takes the same path through the program, and can never meet a checkpoint of an earlier one. Each response is
a file with a line of JSON, and then the body as it came.
"""

import contextlib
import fcntl
import hashlib
import io
import json
import os
import re
import urllib.parse

from devfix.runtime.sandbox.files import system
from devfix.runtime.sandbox.files.functions import real_name
from devfix.runtime.sandbox.network.gate import Gate
from devfix.runtime.sandbox.network.messages import Head, Request
from devfix.trace.settings import COMPLETE_PREFIX, EARLIER_DOWNLOADS, NEW_DOWNLOADS, UPPER_FOLDER, Settings

_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10
_CHOOSE_THE_CONTENT = ("range", "accept", "if-none-match", "if-modified-since", "if-range")
_FILE_NAME = re.compile(r"\.(?!(html?|php|aspx?|jsp|cgi)$)[a-z][a-z0-9]{0,10}$", re.IGNORECASE)
_MESSAGE_TYPE = re.compile(r"$|text/(?!csv|tab-)|multipart/|.*(json|xml)", re.IGNORECASE)


class Kept(io.BufferedReader):
    """The body, to be read."""

    def __init__(self, file: str) -> None:
        super().__init__(system.FileIO(file))
        self.head = Head(*json.loads(self.readline()))
        self.file = file


class Recording:
    """It gives up, and never fails: the program then only downloads again."""

    def __init__(self, file: str, head: Head, caches: tuple[str, ...]) -> None:
        self._file, self._draft = file, f"{file}.{os.urandom(8).hex()}"
        self._length = head.length or 0
        self._caches = caches
        self._written = 0
        self._is_whole_file = head.status == 200
        self._content = hashlib.sha256()
        self._sink = io.BufferedWriter(system.FileIO(self._draft, "x"))
        self._sink.write(json.dumps(head).encode() + b"\n")

    def write(self, chunk: bytes) -> None:
        self._content.update(chunk)
        if self._sink.closed:
            return
        try:
            if (not self._written and _has_open_file_in(self._caches)) or self._crowds_the_program():
                self.close()
            else:
                self._written += self._sink.write(chunk)
        except OSError:
            self.close()

    def finish(self) -> None:
        if self._is_whole_file and self._content.digest() != hashlib.sha256().digest():
            with contextlib.suppress(OSError):
                system.mkdir(f"{os.path.dirname(self._file)}/{COMPLETE_PREFIX}{self._content.hexdigest()}")
        if not self._sink.closed:
            with contextlib.suppress(OSError):
                self._sink.close()
                system.link(self._draft, self._file)
        self.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._sink.close()
        with contextlib.suppress(OSError):
            system.unlink(self._draft)

    def _crowds_the_program(self) -> bool:
        """It needs room for its own copy, and for what it unpacks."""
        room = os.fstatvfs(self._sink.fileno())
        return room.f_bavail * room.f_frsize < 4 * max(self._length, self._written) - 2 * self._written


class Store:
    def __init__(self, settings: Settings, gate: Gate) -> None:
        self._gate = gate
        self._earlier = f"{settings.downloads_folder}/{EARLIER_DOWNLOADS}"
        self._new = f"{settings.downloads_folder}/{NEW_DOWNLOADS}"
        self._is_on = bool(settings.downloads_folder)
        self._caches = tuple(
            f"{settings.shadow_folder}/{UPPER_FOLDER}{folder}/" for folder in settings.caches
        )
        self._used: set[str] = set()

    def answer(self, request: Request) -> Kept | None:
        """To be called for every request that is about to be sent."""
        if self._is_on and not request.only_reads:
            with contextlib.suppress(OSError):
                system.mkdir(self._mark_of_upload(request))
        if not (self._only_reads(request) and self._leads_to_file(request)):
            return None
        return self._open(request)

    def note_used(self, kept: Kept) -> None:
        """A program that asks again for what it has read expects a change: it polls, or a checksum failed."""
        if kept.head.status not in _REDIRECTS:
            self._used.add(kept.file)

    def record(self, request: Request, head: Head) -> Recording | None:
        """For the body of a response that is worth keeping."""
        is_redirect = head.status in _REDIRECTS and head.get("location")
        is_download = request.method == "GET" and head.status in (200, 206) and _is_file(request, head)
        # A server of the program's own runs code that is to be checked.
        if (is_redirect or is_download) and self._only_reads(request) and not self._gate.is_own(request.url):
            file = f"{self._new}/{_name(request)}"
            with contextlib.suppress(OSError):
                if is_download:
                    return Recording(file, head, self._caches)
                # One with a signed address would otherwise lead somewhere new in each run.
                framing = ("content-length", "transfer-encoding", "content-encoding")
                headers = [each for each in head.headers if each[0].lower() not in framing]
                if request.method == "GET" and system.mode_of(file):
                    system.unlink(file)  # That of a HEAD, which may have led to no download.
                Recording(file, head._replace(headers=[*headers, ("Content-Length", "0")]), ()).finish()
        return None

    def _only_reads(self, request: Request) -> bool:
        """What a server gives after it was sent something may be the program's own checkpoint."""
        return self._is_on and request.only_reads and not system.mode_of(self._mark_of_upload(request))

    def _mark_of_upload(self, request: Request) -> str:
        return f"{self._new}/sent-to-{_digest(urllib.parse.urlsplit(request.url).netloc)}"

    def _leads_to_file(self, request: Request) -> bool:
        for _ in range(_MAX_REDIRECTS):
            kept = self._open(request)
            if kept is None:
                return False
            kept.close()
            if kept.head.status not in _REDIRECTS:
                return True
            request = request._replace(url=urllib.parse.urljoin(request.url, kept.head.get("location")))
        return False

    def _open(self, request: Request) -> Kept | None:
        file = f"{self._earlier}/{_name(request)}"
        if file in self._used or not system.mode_of(file):
            return None
        kept = Kept(file)
        if kept.head.get("content-encoding") in f"identity {request.get('accept-encoding')}":
            return kept
        kept.close()
        return None


def _is_file(request: Request, head: Head) -> bool:
    """As against the answer of a service, which may be another each time."""
    return bool(
        _FILE_NAME.search(urllib.parse.urlsplit(request.url).path)
        or head.get("content-disposition")
        or head.get("last-modified")
        or not _MESSAGE_TYPE.match(head.get("content-type"))
    )


def _has_open_file_in(caches: tuple[str, ...]) -> bool:
    """Such a download lasts anyway, and may be a model of many gigabytes."""
    for descriptor in map(int, system.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            is_written = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if is_written and real_name(descriptor).startswith(caches):
                return True
    return False


def _name(request: Request) -> str:
    url = urllib.parse.urlsplit(request.url)
    # Libraries differ in whether they name a default port, and in what they quote.
    host = url.netloc.lower().removesuffix(":443" if url.scheme == "https" else ":80")
    place = [url.scheme, host, *map(urllib.parse.unquote, (url.path or "/", url.query))]
    choice = sorted(
        (name.lower(), value) for name, value in request.headers if name.lower() in _CHOOSE_THE_CONTENT
    )
    return f"{_digest([request.client, place, choice])}.response"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()

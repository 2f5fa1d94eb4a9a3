"""Plain downloads with `curl` and `wget`, in Python so that they are let out, kept and shadowed.

Its first argument is the real command. That runs if it is given an option that is not known here, such as
one that sends data, and the system then holds it back.
"""

import base64
import contextlib
import getopt
import os
import re
import shutil
import ssl
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from typing import Any, NamedTuple

Options = list[tuple[str, str]]


class Download(NamedTuple):
    url: str
    file: str
    """`-` is the standard output."""
    headers: list[str]
    follows_redirects: bool
    checks_certificate: bool
    fails_on_error: bool
    """Otherwise the error's page is what is saved."""
    login: str
    certificates: str
    timeout: str


class Command(NamedTuple):
    short_options: str
    long_options: str
    downloads: Callable[[Options, list[str]], list[Download]]
    unreachable_status: int
    error_status: int


def _curl(options: Options, urls: list[str]) -> list[Download]:
    flags = {name for name, _ in options}
    outputs = [value for name, value in options if name in ("-o", "--output", "-O", "--remote-name")]
    folder = _last(options, "--output-dir")
    if any(re.search(r"[][{}]", url.split("/", 3)[-1]) for url in urls):
        raise getopt.GetoptError("a pattern of addresses")
    downloads = []
    for url, output in zip(urls, outputs + ["-"] * len(urls), strict=False):
        file = output if output == "-" else os.path.join(folder, output or _name_in(url))
        if "--create-dirs" in flags:
            os.makedirs(os.path.dirname(file) or ".", exist_ok=True)
        downloads.append(
            Download(
                url,
                file,
                _headers(options, ("-H", "--header"), ("-A", "--user-agent")),
                follows_redirects=bool(flags & {"-L", "--location"}),
                checks_certificate=not flags & {"-k", "--insecure"},
                fails_on_error=bool(flags & {"-f", "--fail"}),
                login=_last(options, "-u", "--user"),
                certificates=_last(options, "--cacert") or os.environ.get("CURL_CA_BUNDLE", ""),
                timeout=_last(options, "-m", "--max-time"),
            )
        )
    return downloads


def _wget(options: Options, urls: list[str]) -> list[Download]:
    flags = {name + value if name == "-n" else name for name, value in options}
    output, folder = _last(options, "-O", "--output-document"), _last(options, "-P", "--directory-prefix")
    if flags & {"-nd", "-nH", "-np"} or (output and len(urls) > 1):
        raise getopt.GetoptError("not a plain download")
    downloads = []
    for url in urls:
        query = urllib.parse.urlsplit(url).query.replace("/", "%2F")
        name = (_name_in(url) or "index.html") + (f"?{query}" if query else "")
        file = wanted = output or os.path.join(folder, name)
        if os.path.exists(file) and flags & {"-nc", "--no-clobber"}:
            continue
        replaces, number = output or flags & {"-c", "--continue", "-N", "--timestamping"}, 0
        while os.path.exists(file) and not replaces:
            file = f"{wanted}.{(number := number + 1)}"
        os.makedirs(folder or ".", exist_ok=True)
        downloads.append(
            Download(
                url,
                file,
                _headers(options, ("--header",), ("-U", "--user-agent")),
                follows_redirects=True,
                checks_certificate="--no-check-certificate" not in flags,
                fails_on_error=True,
                login="",
                certificates=_last(options, "--ca-certificate"),
                timeout=_last(options, "-T", "--timeout"),
            )
        )
    return downloads


_COMMANDS = {
    "curl": Command(
        "fksSL#Oo:H:A:C:m:u:",
        "fail insecure silent show-error location progress-bar no-progress-meter remote-name output= "
        "output-dir= create-dirs header= user-agent= continue-at= retry= retry-delay= max-time= "
        "connect-timeout= compressed user= cacert=",
        _curl,
        unreachable_status=7,
        error_status=22,
    ),
    "wget": Command(
        "qcNn:O:P:U:t:T:",
        "quiet no-verbose continue timestamping no-clobber output-document= directory-prefix= header= "
        "user-agent= tries= timeout= no-check-certificate show-progress progress= ca-certificate=",
        _wget,
        unreachable_status=4,
        error_status=8,
    ),
}


def main(real: str, *arguments: str) -> int:
    name = os.path.basename(real)
    command = _COMMANDS[name]
    try:
        options, words = getopt.gnu_getopt(
            list(arguments), command.short_options, command.long_options.split()
        )
        # getopt takes any start of a long option, so `--head` would pass for `--header`.
        known = {"--", *(f"--{each.rstrip('=')}" for each in command.long_options.split())}
        if any(word.startswith("--") and word.partition("=")[0] not in known for word in arguments):
            raise getopt.GetoptError("an unknown option")
        urls = [word if "://" in word else f"http://{word}" for word in words]
        if not urls or not all(url.startswith(("http://", "https://")) for url in urls):
            raise getopt.GetoptError("not a download over HTTP")
        downloads = command.downloads(options, urls)
    except getopt.GetoptError:
        os.execv(real, [name, *arguments])
    status = 0
    for download in downloads:
        try:
            _fetch(download)
        except (OSError, HTTPException, ValueError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            is_answer = isinstance(error, urllib.error.HTTPError)
            status = command.error_status if is_answer else command.unreachable_status
    return status


def _fetch(download: Download) -> None:
    context = ssl.create_default_context(cafile=download.certificates or None)
    if not download.checks_certificate:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    url = urllib.parse.urlsplit(download.url)
    in_url, _, host = url.netloc.rpartition("@")
    request = urllib.request.Request(url._replace(netloc=host).geturl())
    login = base64.b64encode(os.fsencode(download.login or urllib.parse.unquote(in_url))).decode()
    headers = [*[f"Authorization: Basic {login}"] * bool(login), *download.headers]
    for name, _, value in (line.partition(":") for line in headers):
        # A token is not for the host that a redirect leads to.
        add = (
            request.add_unredirected_header
            if name.lower() in ("authorization", "cookie")
            else request.add_header
        )
        add(name, value.strip())
    redirects = urllib.request.HTTPRedirectHandler if download.follows_redirects else _NoRedirects
    opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=context), redirects)
    try:
        response = opener.open(request, timeout=float(download.timeout or 0) or None)
    except urllib.error.HTTPError as error:
        if download.fails_on_error and error.code >= 400:
            raise
        response = error
    is_printed = download.file == "-"
    with (
        response,
        contextlib.nullcontext(sys.stdout.buffer) if is_printed else open(download.file, "wb") as file,
    ):
        shutil.copyfileobj(response, file)
        if getattr(response, "length", None):
            raise HTTPException("the download broke off")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        return None


def _last(options: Options, *names: str) -> str:
    return next((value for name, value in reversed(options) if name in names), "")


def _headers(options: Options, header: tuple[str, ...], agent: tuple[str, ...]) -> list[str]:
    given = [value for name, value in options if name in header]
    return [f"User-Agent: {_last(options, *agent) or os.path.basename(sys.argv[1])}", *given]


def _name_in(url: str) -> str:
    return os.path.basename(urllib.parse.unquote(urllib.parse.urlsplit(url).path))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

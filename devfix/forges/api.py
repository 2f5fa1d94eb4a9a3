"""A REST client that waits out rate limits and sends its token to one host only."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from devfix.common.errors import DevfixError
from devfix.common.version import __version__

_TRIES = 4
_MAX_WAIT = 300
_MAX_REDIRECTS = 5
_MAX_PAGES = 200
_UNPACED_WRITES = 10


class ApiError(DevfixError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class ReadOnly(DevfixError):
    """The token may read the request but not write to it."""


class Api:
    def __init__(
        self, base_url: str, token: str, headers: dict[str, str], say: Callable[[str], None]
    ) -> None:
        # httpx would quote an illegal header in its error.
        if not re.fullmatch(r"[!-~]*", token):
            raise DevfixError("the token holds a space, a line break or another character that no token has")
        try:
            self._base = httpx.URL(base_url.rstrip("/") + "/")
        except httpx.InvalidURL as error:
            raise DevfixError(f"the API's address is not a URL: {error}") from None
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise DevfixError("the API's address must start with https:// or http://")
        self._token = token
        self._say = say
        self._writes = 0
        self._client = httpx.Client(headers={"User-Agent": f"devfix/{__version__}", **headers}, timeout=30)

    def close(self) -> None:
        self._client.close()

    def get(self, path: str) -> Any:
        return self._json(self._send("GET", self._base.join(path)))

    def pages(self, path: str, **query: str) -> Iterator[Any]:
        url = self._base.join(path).copy_merge_params({"per_page": 100, **query})
        for _ in range(_MAX_PAGES):
            response = self._send("GET", url)
            yield from self._json(response)
            if page := response.headers.get("x-next-page"):
                url = response.url.copy_set_param("page", page)
            elif "next" in response.links:
                url = response.url.join(response.links["next"]["url"])
            else:
                return
        raise DevfixError(f"{path} has more than {_MAX_PAGES} pages")

    def write(self, method: str, path: str, body: Any = None) -> None:
        self._writes += 1
        # GitHub asks for a second between writes when there are many.
        if self._writes > _UNPACED_WRITES:
            time.sleep(1)
        try:
            self._send(method, self._base.join(path), body)
        except ApiError as error:
            if error.status == 403 or (method, error.status) == ("POST", 404):
                raise ReadOnly(f"the token may not comment here ({error})") from None
            # Someone else may have deleted it in the meantime.
            if method != "DELETE" or error.status != 404:
                raise

    def _send(self, method: str, url: httpx.URL, body: Any = None) -> httpx.Response:
        for attempt in range(_TRIES):
            response = self._follow(method, url, body)
            if response.is_success:
                return response
            wait = _rate_limit_wait(response, attempt)
            # A failed POST may have taken effect, so only the others are safe to repeat.
            if wait is None and response.is_server_error and method != "POST":
                wait = 2**attempt
            if wait is None:
                raise ApiError(self._describe(response), response.status_code)
            if wait > _MAX_WAIT or attempt + 1 == _TRIES:
                break
            self._say(f"{url.host} answered {response.status_code}; trying again in {wait:.0f} s")
            time.sleep(wait)
        reason = "the service is failing" if response.is_server_error else "the rate limit is used up"
        raise DevfixError(f"{reason}; run this again later ({self._describe(response)})")

    def _follow(self, method: str, url: httpx.URL, body: Any) -> httpx.Response:
        for _ in range(_MAX_REDIRECTS):
            if (url.scheme, url.netloc) != (self._base.scheme, self._base.netloc):
                raise DevfixError(f"{self._base.host} pointed to another host, which must not get the token")
            try:
                response = self._client.request(method, url, json=body)
            except httpx.HTTPError as error:
                raise DevfixError(f"cannot reach {url.host}: {self._printable(str(error))}") from None
            if not response.has_redirect_location:
                return response
            url = url.join(response.headers["location"])
        raise DevfixError(f"{url.host} redirects in a loop")

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise DevfixError(f"{response.url.path} did not answer with JSON; is this the API?") from None

    def _describe(self, response: httpx.Response) -> str:
        request = response.request
        return self._printable(f"{request.method} {request.url.path}: {response.status_code} {response.text}")

    def _printable(self, text: str) -> str:
        text = text.replace(self._token, "***") if self._token else text
        return " ".join(text.split())[:400].replace("##[", "## [")


def _rate_limit_wait(response: httpx.Response, attempt: int) -> float | None:
    """None if the answer is no rate limit: a 403 can also mean a missing permission."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return 60 << attempt
    return None

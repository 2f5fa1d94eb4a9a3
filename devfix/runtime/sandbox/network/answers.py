"""Makes up the answer to a request that was held back, so that the program goes on to its later code."""

import json
import urllib.parse
from typing import Any

from devfix.runtime.sandbox.network.messages import Head, Request

_NO_COMMIT = "0" * 40


def made_up(request: Request, sent: object = None) -> tuple[Head, bytes]:
    """A success that says as little as the client will accept. `sent` is the request's body."""
    if request.get("x-amz-content-sha256"):
        # S3's clients read XML, and need an id to go on with an upload in several parts.
        kind, body = "application/xml", b"<Result><UploadId>0</UploadId></Result>"
    else:
        kind, body = "application/json", json.dumps(_from_the_hub(request.url, sent)).encode()
    headers = [("Content-Type", kind), ("Content-Length", str(len(body))), ("ETag", '"0"')]
    return Head(200, "OK", headers), body


def _from_the_hub(url: str, sent: Any) -> dict[str, Any]:
    """What `push_to_hub` reads at each of its steps. Any other service gets an empty object."""
    parts = urllib.parse.urlsplit(url)
    site = f"{parts.scheme}://{parts.netloc}"
    try:
        match parts.path.split("/")[1:]:
            case ["api", "repos", "create"]:
                repo = json.loads(sent)
                kind = "" if repo.get("type") in (None, "model") else f"{repo['type']}s/"
                return {"url": f"{site}/{kind}{repo.get('organization') or 'user'}/{repo['name']}"}
            case ["api", *_, "preupload", _]:
                # As large files, which the next answer says are there already. So none is read into memory.
                known = {"uploadMode": "lfs", "shouldIgnore": False}
                return {"files": [{"path": file["path"], **known} for file in json.loads(sent)["files"]]}
            case [*_, "info", "lfs", "objects", "batch"]:
                return {"objects": json.loads(sent)["objects"]}
            case ["api", "models" | "datasets" | "spaces" as kind, *name, "commit", _]:
                page = "/".join([site, *[kind] * (kind != "models"), *name])
                links = {
                    "commitUrl": f"{page}/commit/{_NO_COMMIT}",
                    "pullRequestUrl": f"{page}/discussions/0",
                }
                return {"commitOid": _NO_COMMIT, **links}
    except (AttributeError, KeyError, TypeError, ValueError):
        pass  # Another service, with a like address.
    return {}

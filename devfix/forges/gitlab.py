"""A merge request on GitLab. Each comment is a discussion, and so is the summary."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from devfix.common.errors import DevfixError
from devfix.forges.api import Api, ApiError
from devfix.forges.diff import FileDiff
from devfix.forges.forge import Comment, Marker, Posted, Refused

_DIFFS_PER_PAGE = "25"
"""Some instances answer 500 to more than 30."""
_MAX_LINES_BELOW = 100


def connect(environment: Mapping[str, str], say: Callable[[str], None], *, needs_token: bool) -> Api:
    token = environment.get("GITLAB_TOKEN", "").strip()
    if needs_token and not token:
        raise DevfixError("set GITLAB_TOKEN to an access token with the api scope; CI_JOB_TOKEN cannot post")
    # With a default, the token of a private instance could go to gitlab.com.
    if not environment.get("CI_API_V4_URL"):
        raise DevfixError("set CI_API_V4_URL, for example to https://gitlab.com/api/v4")
    return Api(environment["CI_API_V4_URL"], token, {"PRIVATE-TOKEN": token} if token else {}, say)


def find_request(api: Api, environment: Mapping[str, str], number: int | None) -> "MergeRequest":
    # The pipeline of a fork runs in another project than its merge request.
    project = environment.get("CI_MERGE_REQUEST_PROJECT_ID") or environment.get("CI_PROJECT_ID")
    if not project:
        raise DevfixError("set CI_PROJECT_ID to the number of the project")
    iid = str(number or environment.get("CI_MERGE_REQUEST_IID", ""))
    if not iid.isdecimal():
        raise DevfixError("this is not a merge request pipeline; name the merge request with --pr")
    commit = environment.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or environment.get("CI_COMMIT_SHA")
    return MergeRequest(api, f"projects/{quote(project, safe='')}/merge_requests/{iid}", f"!{iid}", commit)


class MergeRequest:
    def __init__(self, api: Api, address: str, name: str, commit: str | None) -> None:
        self._api = api
        self._address = address
        self._files: dict[str, FileDiff] = {}
        self._resolved: set[str] = set()
        self.name = name
        self._version = self._latest_version()
        self.commit: str = commit or self._version["head_commit_sha"]

    def is_current(self) -> bool:
        self._version = self._latest_version()
        is_open = self._api.get(self._address).get("state") not in ("closed", "merged")
        return is_open and self._version["head_commit_sha"] == self.commit

    def changed_files(self) -> dict[str, FileDiff]:
        self._files = {
            file["new_path"]: FileDiff.parse(file["old_path"], file.get("diff"))
            for file in self._api.pages(f"{self._address}/diffs", per_page=_DIFFS_PER_PAGE)
        }
        return self._files

    def suggestion_tag(self, replacement: str, line_count: int) -> str | None:
        # A line such as `/merge` is a quick action wherever GitLab fails to see the fence around it.
        if line_count - 1 > _MAX_LINES_BELOW or re.search(r"^/", replacement, re.MULTILINE):
            return None
        return f"suggestion:-0+{line_count - 1}"

    def posted(self, marker: Marker) -> list[Posted]:
        user = self._api.get("user")["id"]
        posted = []
        for discussion in self._api.pages(f"{self._address}/discussions"):
            note, *replies = discussion["notes"]
            if (key := marker.key_of(note["body"])) and note["author"]["id"] == user:
                address = f"{self._address}/discussions/{discussion['id']}/notes/{note['id']}"
                if discussion.get("individual_note"):
                    address = f"{self._address}/notes/{note['id']}"
                position = note.get("position") or {}
                # GitLab moves a position along with its line, and leaves it behind once the line changes.
                line = position.get("new_line") if position.get("head_sha") == self.commit else None
                has_replies = any(not reply.get("system") for reply in replies)
                posted.append(Posted(key, note["body"], address, line, has_replies))
                if note.get("resolved"):
                    self._resolved.add(address)
        return posted

    def publish(self, comments: Sequence[Comment], summary: str, earlier: Posted | None) -> bool:
        for comment in comments:
            try:
                self._discuss({"body": comment.body, "position": self._position(comment)})
            except ApiError as error:
                if error.status in (400, 422):
                    raise Refused(str(error), [comment]) from None
                raise
        if earlier is None:
            # Not a discussion, which could block the merge until someone resolves it.
            self._api.write("POST", f"{self._address}/notes", {"body": summary})
        elif earlier.body != summary:
            self.rewrite(earlier, summary)
        return earlier is None

    def rewrite(self, posted: Posted, body: str) -> None:
        self._api.write("PUT", posted.address, {"body": body})

    def retire(self, posted: Posted) -> None:
        if not posted.has_replies:
            self._api.write("DELETE", posted.address)
        elif posted.address not in self._resolved:
            self._api.write("PUT", posted.address.rpartition("/notes/")[0], {"resolved": True})

    def _discuss(self, fields: dict[str, Any]) -> None:
        self._api.write("POST", f"{self._address}/discussions", fields)

    def _latest_version(self) -> Any:
        versions = self._api.get(f"{self._address}/versions")
        if not versions:
            raise DevfixError(f"{self.name} has no diff yet")
        return versions[0]

    def _position(self, comment: Comment) -> dict[str, Any]:
        file = self._files[comment.path]
        position = {
            "position_type": "text",
            **{f"{end}_sha": self._version[f"{end}_commit_sha"] for end in ("base", "start", "head")},
            "old_path": file.old_path,
            "new_path": comment.path,
            "new_line": comment.line,
        }
        old_line = file.lines[comment.line].old_line
        return position if old_line is None else position | {"old_line": old_line}

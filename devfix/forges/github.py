"""A pull request on GitHub. All new comments go in one review, whose body is the summary."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from devfix.common.errors import DevfixError
from devfix.forges.api import Api, ApiError
from devfix.forges.diff import FileDiff
from devfix.forges.forge import SUMMARY, Comment, Marker, Posted, Refused

_SUPERSEDED = "A later review by devfix replaces this one."


def connect(environment: Mapping[str, str], say: Callable[[str], None], *, needs_token: bool) -> Api:
    token = (environment.get("GITHUB_TOKEN") or environment.get("GH_TOKEN") or "").strip()
    if needs_token and not token:
        raise DevfixError("set GITHUB_TOKEN to a token that may write to pull requests")
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return Api(environment.get("GITHUB_API_URL") or "https://api.github.com", token, headers, say)


def find_request(api: Api, environment: Mapping[str, str], number: int | None) -> "PullRequest | None":
    """From the event, never from the report. None if no open pull request has the commit that was run."""
    repository = environment.get("GITHUB_REPOSITORY", "")
    if not re.fullmatch(r"[\w-]+/[\w.-]+", repository):
        raise DevfixError("set GITHUB_REPOSITORY to OWNER/NAME")
    pulls = f"repos/{repository}/pulls"
    event = _read_event(environment.get("GITHUB_EVENT_PATH"))
    if (pull := event.get("pull_request")) and number in (None, pull["number"]):
        return PullRequest(api, pulls, pull["number"], pull["head"]["sha"])
    if run := event.get("workflow_run"):
        number = number or _number_for(api, pulls, run)
        return PullRequest(api, pulls, number, run["head_sha"]) if number else None
    if number is None:
        raise DevfixError("this is not a pull_request or workflow_run event; name the pull request with --pr")
    return PullRequest(api, pulls, number, api.get(f"{pulls}/{number}")["head"]["sha"])


def _read_event(path: str | None) -> Any:
    try:
        return json.loads(Path(path).read_bytes()) if path else {}
    except (OSError, ValueError) as error:
        raise DevfixError(f"cannot read the event in GITHUB_EVENT_PATH: {error}") from None


def _number_for(api: Api, pulls: str, run: Any) -> int | None:
    """The event lists no pull requests when they come from a fork, and two of them can share a commit."""
    repository, branch = (run.get("head_repository") or {}).get("full_name"), run.get("head_branch")
    for pull in api.pages(pulls, state="open", sort="updated", direction="desc"):
        head = pull["head"]
        is_same_branch = head.get("ref", branch) == branch or branch is None
        is_same_fork = (head.get("repo") or {}).get("full_name", repository) == repository or not repository
        if head["sha"] == run["head_sha"] and is_same_branch and is_same_fork:
            return int(pull["number"])
    return None


class PullRequest:
    def __init__(self, api: Api, pulls: str, number: int, commit: str) -> None:
        self.name = f"#{number}"
        self.commit = commit
        self._api = api
        self._pulls = pulls
        self._address = f"{pulls}/{number}"

    def is_current(self) -> bool:
        pull = self._api.get(self._address)
        return bool(pull.get("state") != "closed" and pull["head"]["sha"] == self.commit)

    def changed_files(self) -> dict[str, FileDiff]:
        return {
            file["filename"]: FileDiff.parse(
                file.get("previous_filename", file["filename"]), file.get("patch")
            )
            for file in self._api.pages(f"{self._address}/files")
        }

    def suggestion_tag(self, replacement: str, line_count: int) -> str | None:
        return "suggestion"

    def posted(self, marker: Marker) -> list[Posted]:
        is_ours = self._author_test()
        posted = [
            Posted(SUMMARY, review["body"], f"{self._address}/reviews/{review['id']}")
            for review in self._api.pages(f"{self._address}/reviews")
            if marker.key_of(review.get("body")) == SUMMARY and is_ours(review)
        ]
        comments = list(self._api.pages(f"{self._address}/comments"))
        answered = {comment.get("in_reply_to_id") for comment in comments}
        for comment in comments:
            if (key := marker.key_of(comment["body"])) and is_ours(comment):
                line = comment.get("line") and (comment.get("start_line") or comment["line"])
                address = f"{self._pulls}/comments/{comment['id']}"
                posted.append(Posted(key, comment["body"], address, line, comment["id"] in answered))
        return posted

    def publish(self, comments: Sequence[Comment], summary: str, earlier: Posted | None) -> bool:
        if earlier and not comments:
            if earlier.body != summary:
                self.rewrite(earlier, summary)
            return False
        review = {"commit_id": self.commit, "event": "COMMENT", "body": summary}
        try:
            self._api.write(
                "POST", f"{self._address}/reviews", review | {"comments": list(map(_comment, comments))}
            )
        except ApiError as error:
            # One bad comment rejects the review, and the answer does not say which.
            if error.status == 422 and comments:
                raise Refused(str(error), comments) from None
            raise
        return True

    def rewrite(self, posted: Posted, body: str) -> None:
        self._api.write("PUT" if posted.key == SUMMARY else "PATCH", posted.address, {"body": body})

    def retire(self, posted: Posted) -> None:
        if posted.key == SUMMARY:
            # A review cannot be deleted.
            self.rewrite(posted, _SUPERSEDED)
        elif not posted.has_replies:
            self._api.write("DELETE", posted.address)

    def _author_test(self) -> Callable[[Any], bool]:
        """Anyone can copy a marker, so the author must be right too."""
        try:
            login = self._api.get("user")["login"]
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            # The token of a workflow or an app may not ask who it is.
            return lambda item: str((item.get("user") or {}).get("login")).endswith("[bot]")
        return lambda item: bool((item.get("user") or {}).get("login") == login)


def _comment(comment: Comment) -> dict[str, Any]:
    fields = {"path": comment.path, "body": comment.body, "line": comment.end_line, "side": "RIGHT"}
    if comment.line < comment.end_line:
        fields |= {"start_line": comment.line, "start_side": "RIGHT"}
    return fields

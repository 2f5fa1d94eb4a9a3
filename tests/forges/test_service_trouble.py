"""Finding the request, and everything that can go wrong on the way to it."""

import json
import os
import subprocess
import sys
import time

import pytest
from fake_forges import HEAD, TOKEN, FakeGitHub, FakeGitLab
from pull_requests import add_device, applied, change, finding, report_on

from devfix.common.errors import DevfixError
from devfix.report.formats import render

on_github = pytest.mark.parametrize("forge", [FakeGitHub], indirect=True)
on_gitlab = pytest.mark.parametrize("forge", [FakeGitLab], indirect=True)


@pytest.fixture
def report(forge):
    change(forge, 10, 20)
    return report_on(forge, finding(10, add_device(10)), finding(20, add_device(20)))


def event(tmp_path, content):
    (tmp_path / "other-event.json").write_text(json.dumps(content))
    return str(tmp_path / "other-event.json")


@on_github
def test_github_gets_one_review(forge, suggest, report):
    suggest(report)
    assert forge.writes == [("POST", "/api/v3/repos/octo/models/pulls/7/reviews")]


@pytest.mark.parametrize(("field", "value"), [("head", "b" * 40), ("state", "closed")])
def test_nothing_is_posted_once_the_request_has_moved_on(forge, suggest, report, field, value):
    setattr(forge, field, value)
    assert "no longer aaaaaaaaaa" in suggest(report)
    assert forge.writes == []


def test_outside_ci_the_request_is_named_by_an_option(forge, suggest, report):
    unset = {"GITHUB_EVENT_PATH": None, "CI_MERGE_REQUEST_IID": None, "CI_COMMIT_SHA": None}
    with pytest.raises(DevfixError, match="--pr"):
        suggest(report, **unset)
    suggest(report, "--pr", "7", **unset)
    assert len(forge.suggestions()) == 2


@on_github
def test_a_workflow_run_finds_its_pull_request_by_commit_and_fork(forge, suggest, report, tmp_path):
    forge.other_pulls = [
        {"number": 1, "head": {"sha": "c" * 40, "ref": "topic", "repo": {"full_name": "fork/models"}}},
        {"number": 2, "head": {"sha": HEAD, "ref": "topic", "repo": {"full_name": "other/models"}}},
    ]
    run = {"head_sha": "d" * 40, "head_branch": "topic", "head_repository": {"full_name": "fork/models"}}
    assert "no open pull request" in suggest(report, GITHUB_EVENT_PATH=event(tmp_path, {"workflow_run": run}))
    suggest(report, GITHUB_EVENT_PATH=event(tmp_path, {"workflow_run": run | {"head_sha": HEAD}}))
    assert len(forge.suggestions()) == 2


@on_gitlab
def test_a_merged_results_pipeline_of_a_fork(forge, suggest, report):
    fork = {"CI_PROJECT_ID": "99", "CI_MERGE_REQUEST_PROJECT_ID": "42"}
    suggest(report, CI_COMMIT_SHA="merge", CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=HEAD, **fork)
    assert len(forge.suggestions()) == 2


@pytest.mark.parametrize("keeps_rejected_review", [False, True])
def test_a_refused_comment_becomes_a_patch(forge, suggest, report, tmp_path, keeps_rejected_review):
    forge.refused_lines.add(("model.py", 20))
    forge.keeps_rejected_review = keeps_rejected_review
    assert "into the summary" in suggest(report)
    assert forge.accept_everything(tmp_path / "checkout") == applied(report)
    assert len(vars(forge).get("reviews", [forge.summary()])) == 1


@on_github
def test_a_read_only_token_gets_annotations(forge, suggest, report, tmp_path):
    forge.read_only = True
    output = suggest(report, GITHUB_STEP_SUMMARY=str(tmp_path / "summary.md"))
    assert "the token may not comment" in output and "\n::error file=model.py,line=10," in output
    assert "+t10 = torch.zeros(10, device=device)" in (tmp_path / "summary.md").read_text()


@on_gitlab
def test_gitlab_says_which_token_it_needs(forge, suggest, report):
    forge.read_only = True
    with pytest.raises(DevfixError, match="api scope"):
        suggest(report)
    with pytest.raises(DevfixError, match="CI_JOB_TOKEN cannot post"):
        suggest(report, GITLAB_TOKEN=None, CI_JOB_TOKEN=TOKEN)


def test_rate_limits_are_waited_out(forge, suggest, report, waits):
    reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 100)}
    forge.scripted = [
        ("POST", "", 429, {"retry-after": "7"}, {}),
        ("POST", "", 403, {}, {"message": "You have exceeded a secondary rate limit."}),
        ("POST", "", 403, reset, {}),
    ]
    suggest(report)
    assert waits[:2] == [7, 120] and 30 < waits[2] <= 101
    assert len(forge.suggestions()) == 2


@pytest.mark.parametrize(("seconds", "expected"), [("1", [1, 1, 1]), ("3600", [])])
def test_a_lasting_rate_limit_is_an_error(forge, suggest, report, waits, seconds, expected):
    forge.scripted = [("GET", "", 429, {"retry-after": seconds}, {})] * 9
    with pytest.raises(DevfixError, match="rate limit is used up"):
        suggest(report)
    assert waits == expected


def test_a_failed_read_is_repeated_and_a_failed_post_is_not(forge, suggest, report):
    forge.scripted = [("GET", "", 502, {}, {}), ("POST", "", 502, {}, {})]
    with pytest.raises(DevfixError, match=r"POST .* 502"):
        suggest(report)
    assert len(forge.writes) == 1


@pytest.mark.parametrize("status", [200, 307])
def test_the_token_goes_to_no_other_host(forge, suggest, report, status):
    other = type(forge)()
    headers = {"Location": other.url, "Link": f'<{other.url}>; rel="next"'}
    forge.scripted = [("GET", ending, status, headers, []) for ending in ("/files", "/diffs")]
    with pytest.raises(DevfixError, match="another host"):
        suggest(report)
    other.close()
    assert other.requests == []


@on_github
def test_a_redirect_on_the_same_host_is_followed(forge, suggest, report):
    forge.scripted = [("POST", "/reviews", 307, {"Location": f"{forge.PREFIX}{forge.PULL}/reviews"}, {})]
    suggest(report)
    assert len(forge.suggestions()) == 2


def test_no_error_shows_the_token(forge, suggest, report):
    forge.scripted = [("GET", "", 401, {}, {"message": f"Bad credentials: {TOKEN}"})]
    for token in TOKEN, f"{TOKEN}\nx":
        with pytest.raises(DevfixError, match=r"Bad credentials|no token has") as caught:
            suggest(report, GITHUB_TOKEN=token, GITLAB_TOKEN=token)
        assert TOKEN not in str(caught.value)


def test_an_answer_of_the_wrong_shape_is_a_clear_error(forge, suggest, report):
    forge.scripted = [("GET", ending, 200, {}, [{}]) for ending in ("/files", "/diffs")]
    with pytest.raises(DevfixError, match="documents it"):
        suggest(report)


def test_a_dry_run_prints_and_cannot_give_workflow_commands(forge, suggest):
    change(forge, 10)
    text = "\n::add-mask::x\r::error::y\n##[error]z\x1b[2J"
    output = suggest(
        report_on(forge, finding(10, add_device(10, text.replace("\r", "\n")), title=text)), "--dry-run"
    )
    assert forge.writes == []
    assert "Comment on model.py:10-10\n" in output and "| t10 = torch.zeros(10\n" in output
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())
    assert "##[" not in output and "\x1b" not in output


def test_it_needs_neither_torch_nor_libcst_nor_a_checkout(forge, report, tmp_path):
    (tmp_path / "report.json").write_text(render("json", report))
    program = "import sys; sys.modules.update(torch=None, libcst=None); from devfix.cli import main; main()"
    command = [sys.executable, "-c", program, "suggest", forge.NAME, "report.json"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | forge.environment(tmp_path), check=True)
    assert len(forge.suggestions()) == 2


def test_refused_comments_may_share_a_line(forge, suggest):
    change(forge, 20)
    forge.refused_lines.add(("model.py", 20))
    report = report_on(forge, finding(20, message="one"), finding(20, message="another"))
    assert "up to date: 0 new comments" in suggest(report)

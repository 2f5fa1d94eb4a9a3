"""A later run repeats nothing and tidies only what is its own."""

from dataclasses import replace

import pytest
from fake_forges import FakeGitHub, FakeGitLab
from pull_requests import add_device, change, finding, report_on

FINDINGS = [finding(line, add_device(line)) for line in (9, 10, 11, 30)]


@pytest.fixture(autouse=True)
def _first_run(forge, suggest):
    change(forge, 10)
    suggest(report_on(forge, *FINDINGS))
    assert len(forge.suggestions()) == 3
    forge.requests.clear()


def lines(forge):
    return sorted(first for _, first, _, _ in forge.suggestions())


def test_the_same_report_writes_nothing(forge, suggest):
    assert "0 new comments, 3 kept" in suggest(report_on(forge, *FINDINGS))
    assert forge.writes == []


def test_only_what_changed_is_posted_or_deleted(forge, suggest):
    assert "1 new comment, 2 kept" in suggest(report_on(forge, *FINDINGS[1:3], finding(12, add_device(12))))
    assert lines(forge) == [10, 11, 12]
    assert "t30" not in str(vars(forge).get("reviews") or forge.discussions)


def test_new_wording_is_edited_in(forge, suggest):
    suggest(report_on(forge, finding(9, add_device(9), message="reworded"), *FINDINGS[1:]))
    assert "reworded" in forge.inline_bodies()[0]
    assert [method for method, _ in forge.writes] in (["PATCH"], ["PUT"])


def test_outdated_comments_are_replaced(forge, suggest):
    forge.outdate_comments()
    assert "3 new comments" in suggest(report_on(forge, *FINDINGS))
    assert lines(forge) == [9, 10, 11]


def test_a_clean_run_clears_everything_and_says_so(forge, suggest):
    suggest(report_on(forge))
    assert forge.inline_bodies() == []
    assert forge.summary().endswith("No findings on 2 virtual GPUs.")


def test_a_run_with_no_verdict_clears_nothing(forge, suggest):
    suggest(report_on(forge, no_verdict="the program failed"))
    assert lines(forge) == [9, 10, 11]
    assert "**No verdict:** the program failed." in forge.summary() and "No findings" not in forge.summary()


def test_a_thread_with_a_reply_and_a_copy_of_the_marker_are_left_alone(forge, suggest):
    first = forge.inline_bodies()[0]
    forge.add_comment("I disagree", reply=True)
    forge.add_comment(first)
    suggest(report_on(forge))
    assert forge.inline_bodies() == [first, "I disagree", first]
    if isinstance(forge, FakeGitLab):
        assert forge.discussions[0]["notes"][0]["resolved"] is True


def test_another_label_has_comments_of_its_own(forge, suggest):
    suggest(report_on(forge), "--label", "eval")
    assert forge.writes == []


@pytest.mark.parametrize("forge", [FakeGitHub], indirect=True)
def test_a_personal_token_knows_its_own_comments_from_a_bots(forge, suggest):
    forge.login = "maintainer"
    assert "3 new comments" in suggest(report_on(forge, *FINDINGS))
    assert "3 kept" in suggest(report_on(forge, *FINDINGS))
    assert len(forge.comments) == 6


@pytest.mark.parametrize("forge", [FakeGitLab], indirect=True)
def test_the_summary_is_a_plain_note_and_one_that_is_a_discussion_is_still_updated(forge, suggest):
    assert forge.discussions[-1].pop("individual_note")
    suggest(report_on(forge))
    assert forge.summary().endswith("No findings on 2 virtual GPUs.")
    assert [path for method, path in forge.writes if method == "PUT" and "/discussions/" in path]


def test_notices_are_counted_and_not_posted(forge, suggest):
    report = report_on(forge)
    suggest(replace(report, run=replace(report.run, notices=("held back a request to db.internal",))))
    assert forge.summary().endswith("See the job's log for 1 notice about the run.")
    assert "db.internal" not in forge.summary()

"""What is posted where, and that accepting it all gives the verified bytes."""

import random
import re
from dataclasses import replace

import pytest
from fake_forges import FakeGitLab, split_markdown
from pull_requests import MODEL, add_device, applied, change, finding, report_on

from devfix.source.text import Edit, Source


@pytest.fixture
def check(forge, suggest, tmp_path):
    """Posts the findings, checks the bytes, and returns the first lines of the suggestions."""

    def run(*findings, **run_fields):
        report = report_on(forge, *findings, **run_fields)
        suggest(report)
        assert forge.accept_everything(tmp_path / "checkout") == applied(report)
        return [first for _, first, _, _ in forge.suggestions()]

    return run


def test_a_clean_report_posts_nothing(forge, suggest):
    change(forge, 10)
    assert "nothing to post" in suggest(report_on(forge))
    assert forge.writes == []


def test_an_unverified_fix_is_no_suggestion(forge, suggest):
    change(forge, 10)
    suggest(report_on(forge, finding(10, add_device(10), verdict="unchecked", reason="it timed out")))
    assert forge.inline_bodies() == []
    assert "not verified (it timed out)" in forge.summary()
    assert split_markdown(forge.summary())[0] == []


def test_added_and_context_lines_take_suggestions_and_others_get_a_patch(forge, check):
    change(forge, 10)
    assert check(*(finding(line, add_device(line)) for line in (10, 12, 30))) == [10, 12]
    assert forge.suggestions()[0] == ("model.py", 10, 10, "t10 = torch.zeros(10, device=device)\n")
    assert "+t30 = torch.zeros(30, device=device)\n" in forge.summary()


def test_a_fix_with_one_edit_outside_the_diff_goes_whole_into_the_summary(forge, check):
    change(forge, 10)
    assert check(finding(10, add_device(10), add_device(30))) == []


def test_a_fix_in_several_files_says_that_its_parts_belong_together(forge, check):
    for path in "model.py", "a.py", "b.py", "src/c d.py":
        change(forge, 10, path=path)
    assert check(finding(10, add_device(10), add_device(10, path="src/c d.py"))) == [10, 10]
    assert [re.search(r"Part \d of \d", body)[0] for body in forge.inline_bodies()] == [
        "Part 1 of 2",
        "Part 2 of 2",
    ]


def test_fixes_on_one_line_become_one_suggestion(forge, check):
    change(forge, 10)
    rename = Edit("model.py", MODEL.index("t10"), MODEL.index("t10") + 3, "mask")
    assert check(finding(10, add_device(10)), finding(10, rename, rule_safety="unsafe"), unsafe=True) == [10]
    assert "**Unsafe fix:**" in forge.inline_bodies()[0]
    assert "it changes what is trained or saved" in forge.inline_bodies()[0]


def test_fixes_that_share_an_import_add_it_once(forge, check):
    change(forge, 2, 10, 20)
    header = Edit("model.py", 0, 0, "import torch\n")
    assert check(finding(10, header, add_device(10)), finding(20, header, add_device(20))) == [1, 10, 20]


def test_a_range_over_two_hunks_is_a_patch(forge, check):
    change(forge, 10, 20)
    assert check(finding(12, Edit("model.py", MODEL.index("t12"), MODEL.index("t18") + 1, "u"))) == []


def test_a_range_and_a_deletion(forge, check):
    change(forge, 10, 20)
    joined = Edit("model.py", MODEL.index("t9"), MODEL.index("t11") + 1, "u")
    deleted = Edit("model.py", MODEL.index("t20"), MODEL.index("t21"), "")
    assert check(finding(9, joined), finding(20, deleted)) == [9, 20]


def test_a_suggestion_never_spoils_the_context_of_a_patch(forge, check):
    change(forge, 10)
    assert check(*(finding(line, add_device(line)) for line in (7, 13, 15))) == [7]


def test_a_file_with_no_patch_gets_no_comment(forge, check):
    change(forge, 10)
    forge.without_patch.add("model.py")
    assert check(finding(10, add_device(10))) == []


def test_a_renamed_file(forge, check):
    change(forge, 10)
    forge.renames["model.py"] = "net.py"
    assert check(finding(11, add_device(11))) == [11]


@pytest.mark.parametrize(
    ("text", "line", "suggested"),
    [
        (MODEL.replace("\n", "\r\n"), 10, []),
        (MODEL.removesuffix("\n"), 40, [40]),
        (MODEL.replace("t10", "größe_😀\f"), 10, [10]),
        ("\ufeff" + MODEL, 1, []),
        ("\ufeff" + MODEL, 2, [2]),
    ],
    ids=["crlf", "no-final-newline", "unicode", "bom", "below-bom"],
)
def test_unusual_bytes(forge, check, text, line, suggested):
    forge.files["model.py"] = text
    assert check(finding(line, add_device(line, source=text.removeprefix("\ufeff")))) == suggested


def test_only_thirty_comments_go_on_the_diff(forge, check):
    text = "".join(f"t = torch.zeros({number})\n" for number in range(1, 161))
    forge.files["model.py"] = text
    assert len(check(*(finding(line, add_device(line, source=text)) for line in range(1, 161, 5)))) == 30


@pytest.mark.parametrize("seed", range(6))
def test_random_fixes_on_random_diffs(forge, check, seed):
    chance = random.Random(seed)
    change(forge, *chance.sample(range(1, 41), 4))
    cuts = sorted(chance.sample(range(len(MODEL)), 24))
    edits = [
        Edit("model.py", start, chance.choice([start, end]), chance.choice(["x", "x\n", "\n", "a\nb"]))
        for start, end in zip(cuts[::2], cuts[1::2], strict=True)
    ]
    chance.shuffle(edits)
    check(*(finding(1, *edits[first:last]) for first, last in [(0, 1), (1, 2), (2, 3), (3, 5), (5, 7)]))


def test_a_finding_with_no_fix_is_a_plain_comment_with_its_choices(forge, suggest):
    change(forge, 10)
    suggest(report_on(forge, replace(finding(10), choices=("Untie them",)), finding(30, message="elsewhere")))
    (body,) = forge.inline_bodies()
    assert "- Untie them" in body and split_markdown(body)[0] == []
    assert "elsewhere" in forge.summary()


def test_a_report_from_a_merge_commit_gets_no_suggestion_on_the_wrong_line(forge, suggest):
    change(forge, 10)
    merged = "import os\n" + MODEL
    report = report_on(forge, finding(11, add_device(10, source=merged)))
    suggest(replace(report, sources={"model.py": Source(merged)}))
    assert forge.inline_bodies() == []
    assert "not a merge commit" in forge.summary()


def test_a_notebook_cell_is_shown_but_not_suggested(forge, suggest):
    change(forge, 10, path="a.ipynb")
    report = report_on(forge, finding(10, add_device(10, path="a.ipynb#2"), path="a.ipynb#2"))
    suggest(replace(report, sources={"a.ipynb#2": Source(MODEL)}))
    assert forge.inline_bodies() == []
    assert "`a.ipynb:cell 2:10`" in forge.summary() and "devfix fix --apply" in forge.summary()


def test_what_is_too_long_is_left_out_whole(forge, suggest):
    change(forge, 10)
    many = [finding(30, message=f"{number} " + "é" * 900) for number in range(60)]
    suggest(report_on(forge, finding(10, add_device(10, "x" * 70_000)), *many))
    assert forge.inline_bodies() == [] and len(forge.summary().encode()) <= 65536
    assert "The patch is too long" in forge.summary()
    assert re.search(r"no room here for \d+ more findings", forge.summary())


def test_source_text_stays_inside_its_fence(forge, check):
    change(forge, 10)
    text = ', """\n```\n@octocat\n````suggestion\n<!-- devfix default summary -->\n"""'
    assert check(finding(10, add_device(10, text)), finding(30, add_device(30, text))) == [10]
    for body in forge.summary(), *forge.inline_bodies():
        blocks, outside = split_markdown(body)
        assert len(blocks) == 1 and "octocat" not in outside


def test_messages_mention_no_one_and_hold_no_markup(forge, suggest):
    change(forge, 10)
    text = "@octocat fixes #1 <img src=x> [a](https://x.example) www.x.example ` \n/merge\n```suggestion\nx"
    suggest(
        report_on(forge, finding(10, add_device(10), message=text, title=text), finding(30, message=text))
    )
    for body in forge.summary(), *forge.inline_bodies():
        outside = split_markdown(body)[1].partition("-->")[2]
        assert not re.search(r"@\w|#\d|(?<!\\)[<\[]|://|www\.|^/", outside, re.MULTILINE)
    assert len(forge.suggestions()) == 1


@pytest.mark.parametrize("forge", [FakeGitLab], indirect=True)
def test_gitlab_gets_no_quick_action_and_no_range_beyond_its_limit(forge, check):
    text = "".join(f"t = torch.zeros({number})\n" for number in range(1, 161))
    forge.files["model.py"] = text
    long = Edit("model.py", text.index("(20)"), text.index("(130)"), "")
    assert check(finding(1, add_device(1, "\n/merge\n", source=text)), finding(20, long)) == []

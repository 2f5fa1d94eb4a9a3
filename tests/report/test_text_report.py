import io
from dataclasses import replace

import pytest
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from devfix.findings.model import CheckResult, Finding, Fix, Location, Proof, Report, Run, Step
from devfix.report.applied import Applied, exit_status
from devfix.report.formats import render
from devfix.report.formats.markdown import finding_text
from devfix.report.patch import build_patch
from devfix.report.summary import summary
from devfix.report.text import print_report
from devfix.source.text import Edit, Source

CODE = """\
def forward(self, left, x2):
    right = self.tower_b(x2)
    right.to(gpu0)
    return torch.cat((left, right), 1)
"""
RUN = Run("2 virtual GPUs", passes_when_fixed=True)


def at(line, path="model.py"):
    return Location(path, line, 0, line, 1)


def insertion(before, text, code=CODE, path="model.py"):
    return Edit(path, code.index(before), code.index(before), text)


FIX = Fix("Keep the result", "safe", (insertion("right.to", "right = "),), verdict="verified")
UNSAFE = Fix("Move it", "unsafe", (insertion(", 1)", "[:2]"),), verdict="verified")
UNVERIFIED = Fix("Try this", "safe", (insertion("x2)\n", "*"),), reason="its line did not run")
FINDING = Finding(
    "discarded-to",
    "error",
    "`right` is still on cuda:1; .to() returns a new tensor and this one is thrown away",
    at(3),
    (
        Step(at(2), "on cuda:1, where tower_b lives (model.py:18)"),
        Step(at(3), "result unused"),
        Step(at(4), "fails: left is on cuda:0"),
    ),
    FIX,
)


def report_of(*fixes, run=RUN, severity="error"):
    findings = tuple(replace(FINDING, fix=fix, severity=severity) for fix in fixes)
    return Report(findings, run, {"model.py": Source(CODE)})


def shown(report, width=120, terminal=False, colors=None):
    console = Console(
        file=io.StringIO(), width=width, height=24, force_terminal=terminal, color_system=colors
    )
    print_report(console, report)
    return console.file.getvalue()


def test_a_finding_in_a_wide_window():
    assert shown(report_of(FIX)).splitlines() == [
        f"error[discarded-to]: {FINDING.message}",
        "  model.py:2  right = self.tower_b(x2)            on cuda:1, where tower_b lives (model.py:18)",
        "  model.py:3  right.to(gpu0)                      result unused",
        "  model.py:4  return torch.cat((left, right), 1)  fails: left is on cuda:0",
        "  fix (safe, verified): Keep the result",
        "@@ model.py:3",
        "-    right.to(gpu0)",
        "+    right = right.to(gpu0)",
        "",
        "1 finding, 1 fix, verified on 2 virtual GPUs. Apply with --apply, or review with -i.",
    ]


@pytest.mark.parametrize("width", [44, 80])
def test_a_narrow_terminal_loses_no_word_of_prose(width):
    text = shown(report_of(FIX, UNSAFE), width, terminal=True)
    assert max(map(cell_len, text.splitlines())) <= width
    for prose in FINDING.message, *(step.note for step in FINDING.steps):
        assert prose in " ".join(text.split())


def test_only_the_changed_words_are_marked():
    lines = Text.from_ansi(shown(report_of(FIX), terminal=True, colors="standard")).split()
    removed, added = (line for line in lines if line.plain.startswith(("-", "+")))
    for line, color, words in (removed, 1, ""), (added, 2, "right ="):
        assert {span.style.color.number for span in line.spans} == {color}
        marked = "".join(line.plain[span.start : span.end] for span in line.spans if span.style.reverse)
        assert sorted(marked.split()) == sorted(words.split())


def test_source_text_is_neither_markup_nor_a_terminal_command():
    nasty = "[bold]x[/red] :smile: \x1b[2J\x07\x9b\f\u202e"
    code, path = f"y = x  # {nasty}\r\n", f"{nasty}.py"
    fix = Fix(nasty, "safe", (insertion("x", "-", code, path),), reason=nasty)
    finding = Finding("r", "error", nasty, at(1, path), (Step(at(1, path), nasty),), fix, choices=(nasty,))
    run = Run(nasty, nasty, cuts=finding.steps, never_ran=(at(1, path),), notices=(nasty,))
    text = shown(Report((finding,), run, {path: Source(code)}), 400, terminal=True)
    assert text.replace("\n", "").isprintable()
    assert text.count(r"[bold]x[/red] :smile: \x1b[2J\x07\x9b\x0c\u202e") == 17


def test_a_notebook_is_shown_by_cell_and_an_added_line_has_context():
    path = "a.ipynb#3"
    fix = Fix("Move", "safe", (insertion("    return", "    move()\n", path=path),), verdict="verified")
    text = shown(Report((Finding("r", "warning", "m", at(4, path), fix=fix),), RUN, {path: Source(CODE)}))
    assert "  a.ipynb:cell 3:4  return torch.cat((left, right), 1)\n" in text
    assert "@@ a.ipynb:cell 3:4\n     right.to(gpu0)\n+    move()\n     return" in text


def test_cautions_and_choices_are_spelled_out():
    report = report_of(UNSAFE, UNVERIFIED)
    text = shown(
        replace(report, findings=(*report.findings, replace(FINDING, fix=None, choices=("Untie them",))))
    )
    assert "fix (unsafe, verified): Move it\n  unsafe: it may change what is trained or saved" in text
    assert "fix (safe, not verified): Try this\n  not verified: its line did not run" in text
    assert "choices:\n    * Untie them" in text


def test_a_clean_report_says_what_it_did_not_see():
    never_ran = (*(at(line) for line in range(1, 9)), *(at(1, f"{number}.py") for number in range(6)))
    run = replace(
        RUN, cuts=(Step(at(2), "after 3 passes"),), never_ran=never_ran, notices=("Slow.",), hard_coded=2
    )
    assert shown(report_of(run=run)).splitlines() == [
        "Ended 1 loop early (--full turns this off):",
        "  model.py:2  right = self.tower_b(x2)  after 3 passes",
        "Tensor code that never ran, and so was not checked:",
        "  14 places in 7 files, most in model.py (8), 0.py (1), 1.py (1); --format json lists them",
        "notice: Slow.",
        "--portable would also rewrite 2 hard-coded placements.",
        "No findings in the code that ran on 2 virtual GPUs.",
    ]


@pytest.mark.parametrize(
    ("places", "lines"),
    [
        ([at(1), at(3), at(2, "a.py")], ["model.py:1, 3", "a.py:2"]),
        ([at(line) for line in range(1, 12)], ["11 places in model.py; --format json lists them"]),
        ([at(1, f"a.ipynb#{cell}") for cell in range(4)], ["4 places in a.ipynb; --format json lists them"]),
    ],
)
def test_only_a_long_list_of_code_that_never_ran_is_summarised(places, lines):
    printed = shown(report_of(run=replace(RUN, never_ran=tuple(places)))).splitlines()
    assert [line.strip() for line in printed[1:-1]] == lines


FAILED = Run("1 virtual GPU", no_verdict="the program failed")
WRITTEN = Applied({0: FIX}, files=("model.py",), passes=True)


@pytest.mark.parametrize(
    ("report", "applied", "status", "words"),
    [
        (report_of(), None, 0, "No findings on 2 virtual GPUs."),
        (report_of(), Applied(), 0, "No findings on 2 virtual GPUs."),
        (report_of(run=FAILED), None, 3, "No verdict: the program failed."),
        (report_of(run=FAILED), Applied(), 3, "No verdict: the program failed."),
        (report_of(FIX, severity="note"), None, 0, "1 finding"),
        (report_of(FIX, severity="note", run=FAILED), None, 3, "the program failed"),
        (report_of(FIX, severity="warning"), None, 1, "1 finding"),
        (report_of(FIX, run=FAILED), None, 1, "The fixed program was not seen to pass."),
        (report_of(None), None, 1, "1 finding on 2 virtual GPUs, no fix to offer."),
        (report_of(UNVERIFIED), None, 1, "1 fix, not verified."),
        (report_of(FIX, FIX, UNVERIFIED), None, 1, "3 findings, 2 fixes, 1 verified on"),
        (report_of(UNSAFE), None, 1, "Apply with --apply --unsafe,"),
        (report_of(FIX, UNSAFE), None, 1, "(add --unsafe for 1 of them)"),
        (report_of(FIX), WRITTEN, 0, "Applied 1 fix to 1 file, verified on 2 virtual GPUs."),
        (report_of(FIX), replace(WRITTEN, passes=False), 3, "No verdict"),
        (report_of(FIX, None), WRITTEN, 1, "1 finding remains."),
        (
            report_of(FIX),
            Applied(dropped={0: "it broke"}),
            1,
            "Not applied, discarded-to at model.py:3: it broke.",
        ),
        (report_of(UNVERIFIED), replace(WRITTEN, fixes={0: UNVERIFIED}), 1, "1 file, 1 not verified."),
    ],
)
def test_the_summary_and_the_status_claim_only_what_ran(report, applied, status, words):
    assert exit_status(report, applied) == status
    assert words in " ".join(summary(report, applied))


def test_a_patch_labels_what_needs_a_look_and_holds_unverified_fixes_only_when_told(tmp_path):
    (tmp_path / "model.py").write_text(CODE)
    clashing = Fix("Clash", "safe", (Edit("model.py", CODE.index("(x2)"), CODE.index("(x2)") + 4, "()"),))
    report = report_of(FIX, UNSAFE, UNVERIFIED, clashing)
    assert build_patch(tmp_path, report, None, with_unverified=False).contents == "1 fix"
    assert build_patch(tmp_path, report, None, with_unverified=True).contents == "2 fixes (1 not verified)"

    report = replace(report, run=replace(RUN, unsafe=True))
    verified = build_patch(tmp_path, report, None, with_unverified=False)
    assert verified.contents == "2 fixes (1 unsafe)"
    assert verified.data.startswith(b"# unsafe: discarded-to at model.py:3: Move it\ndiff --git")
    assert b"[:2]" in verified.data
    assert b"*x2" not in verified.data

    planned = build_patch(tmp_path, report, None, with_unverified=True)
    assert planned.contents == "3 fixes (1 not verified, 1 unsafe)"
    assert b"# not verified: discarded-to at model.py:3: Try this\n" in planned.data
    assert b"*x2" in planned.data

    assert build_patch(tmp_path, report, WRITTEN, with_unverified=True).contents == "1 fix"


def test_each_format_says_why_a_fix_is_safe_what_was_skipped_and_what_is_better():
    checks = (CheckResult("layout", "passed"), CheckResult("no-gpu", "skipped", "the original needs a GPU"))
    fix = replace(FIX, proof=Proof("proved", "it only moves an operand"), checks=checks)
    better = replace(UNVERIFIED, proof=Proof("unknown", "it is returned", at(4)))
    report = replace(report_of(fix), findings=(replace(FINDING, fix=fix, better=better),))
    text = shown(report)
    assert (
        "better fix (not run, for --unsafe or -i): Try this\n  not proved: it is returned (model.py:4)"
        in text
    )
    assert "+    right = self.tower_b(*x2)" in text
    for words in (text, render("sarif", report), render("rdjson", report), finding_text(report.findings[0])):
        assert "safe: it only moves an operand" in words.lower()
        assert "skipped: no-gpu (the original needs a gpu)" in words.lower()
        assert "not proved: it is returned (model.py:4)" in words


@pytest.mark.parametrize("unsafe", [False, True])
def test_an_unproved_fix_is_a_suggestion_only_with_unsafe(unsafe):
    report = report_of(
        replace(FIX, proof=Proof("unknown", "it is returned")), run=replace(RUN, unsafe=unsafe)
    )
    assert "fix (unsafe, verified): Keep the result\n  not proved: it is returned" in shown(report)
    assert ('"suggestions"' in render("rdjson", report), '"fixes"' in render("sarif", report)) == (
        unsafe,
        unsafe,
    )

import json
import os
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from devfix.common.errors import DevfixError
from devfix.findings.model import Location, Report, Run
from devfix.findings.report_file import read_report
from devfix.report.formats import render
from devfix.source.text import Edit, Source

REPORT = read_report(Path(__file__).parents[2] / "findings/report-v1.json")
FINDING = REPORT.findings[0]
TEXT = REPORT.sources["src/model.py"].text


@pytest.fixture(autouse=True)
def _no_step_summary(monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


def document(name, report=REPORT):
    return json.loads(render(name, report))


def with_finding(**fields):
    return replace(REPORT, findings=(replace(FINDING, **fields),))


def with_fix(**fields):
    return with_finding(fix=replace(FINDING.fix, **fields))


def region(*numbers):
    return dict(zip(["startLine", "startColumn", "endLine", "endColumn"], numbers, strict=True))


TWO_PARTS = with_fix(edits=(Edit("src/model.py", 0, 0, "import os\n"), *FINDING.fix.edits))


@pytest.mark.parametrize(
    ("name", "file"), [("sarif", "sarif-schema-2.1.0.json"), ("rdjson", "DiagnosticResult.json")]
)
def test_the_official_schemas(name, file):
    if not os.environ.get("DEVFIX_SCHEMAS"):
        pytest.skip("set DEVFIX_SCHEMAS to a folder with the SARIF and rdjson schemas")
    schema = json.loads(Path(os.environ["DEVFIX_SCHEMAS"], file).read_bytes())
    validator = jsonschema.validators.validator_for(schema)(schema)
    for report in REPORT, TWO_PARTS, Report(), Report(run=Run(no_verdict="it failed")):
        validator.validate(document(name, report))


def test_an_unknown_format():
    with pytest.raises(DevfixError, match="choose from json, sarif"):
        render("xml", REPORT)


def test_json_holds_no_workflow_command():
    text = render("json", with_finding(message="##[error]x"))
    assert "##[" not in text and json.loads(text)["findings"][0]["message"] == "##[error]x"


def test_sarif_counts_code_points_and_leads_from_origin_to_failure():
    (run,) = document("sarif")["runs"]
    result = run["results"][0]
    assert run["columnKind"] == "unicodeCodePoints"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "missing-device"
    assert result["locations"][0]["physicalLocation"]["region"] == region(3, 9, 3, 23)
    flow = [step["location"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert [step["physicalLocation"]["region"] for step in flow] == [
        region(3, 9, 3, 23),
        region(4, 12, 4, 21),
    ]
    assert result["fixes"][0]["artifactChanges"][0]["replacements"] == [
        {"deletedRegion": region(3, 22, 3, 22), "insertedContent": {"text": ", device=x.device"}}
    ]


def test_sarif_joins_edits_that_touch():
    edits = (
        Edit("src/model.py", 7, 7, "b", 2),
        Edit("src/model.py", 7, 14, "c"),
        Edit("src/model.py", 7, 7, "a"),
    )
    (fix,) = document("sarif", with_fix(edits=edits))["runs"][0]["results"][0]["fixes"]
    assert fix["artifactChanges"][0]["replacements"] == [
        {"deletedRegion": region(1, 8, 3, 1), "insertedContent": {"text": "abc"}}
    ]


def test_sarif_doubles_braces_and_quotes_paths():
    report = with_finding(message="{0}", location=Location("my dir/a#b.py", 1, 0, 1, 1))
    (result,) = document("sarif", report)["runs"][0]["results"]
    assert result["message"] == {"text": "{{0}}"}
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "my%20dir/a%23b.py"}


def test_a_run_with_no_verdict_does_not_look_clean():
    report = Report(run=Run(no_verdict="it failed"))
    assert document("sarif", report)["runs"][0]["invocations"][0]["executionSuccessful"] is False
    assert render("github", report) == "::warning title=devfix::No verdict: it failed\n"


def test_rdjson_counts_bytes_and_suggests_whole_lines():
    first, second = document("rdjson")["diagnostics"]
    assert first["location"]["range"] == {
        "start": {"line": 3, "column": 11},
        "end": {"line": 3, "column": 25},
    }
    assert first["related_locations"][1]["location"]["range"]["start"] == {"line": 4, "column": 15}
    assert first["suggestions"] == [
        {
            "range": {"start": {"line": 3}, "end": {"line": 3}},
            "text": "größe = torch.zeros(3, device=x.device)",
        }
    ]
    assert (first["severity"], second["severity"]) == ("ERROR", "WARNING")
    assert second["location"] == {"path": "demo.ipynb", "range": {"start": {"line": 1}}}


def test_rdjson_gives_each_part_of_a_fix_a_diagnostic():
    diagnostics = document("rdjson", TWO_PARTS)["diagnostics"]
    assert [[each["text"] for each in diagnostic["suggestions"]] for diagnostic in diagnostics] == [
        ["import os\nimport torch"],
        ["größe = torch.zeros(3, device=x.device)"],
    ]
    assert diagnostics[1]["message"].endswith("Part 2 of 2: apply all or none.")
    for diagnostic in diagnostics:
        own, suggested = diagnostic["location"]["range"], diagnostic["suggestions"][0]["range"]
        assert [own[end]["line"] for end in own] == [suggested[end]["line"] for end in suggested]


def test_rdjson_suggests_only_verified_fixes_and_names_unsafe_ones():
    assert "suggestions" not in document("rdjson", with_fix(verdict="unchecked"))["diagnostics"][0]
    assert "unsafe" in document("rdjson", with_fix(rule_safety="unsafe"))["diagnostics"][0]["message"]


def test_annotations():
    first, second = render("github", REPORT).splitlines()
    assert first.startswith(
        "::error file=src/model.py,line=3,endLine=3,col=9,endColumn=23,title=devfix (missing-device)::"
        "`größe` is made on the CPU%0Asrc/model.py:3: made on cpu%0A"
    )
    assert second.startswith(
        "::warning file=demo.ipynb,line=1,title=devfix (moved-mid-step)::demo.ipynb:cell 2:2"
    )


def test_annotations_are_escaped_and_have_no_columns_over_several_lines():
    location = Location("a,b:c%.py", 1, 0, 2, 1)
    report = with_finding(severity="note", message="5%\r\n::stop::", location=location, steps=(), fix=None)
    assert render("github", report) == (
        "::notice file=a%2Cb%3Ac%25.py,line=1,endLine=2,title=devfix (missing-device)::5%25%0D%0A::stop::\n"
    )


def test_the_step_summary_is_appended_within_its_limit(monkeypatch, tmp_path):
    summary = tmp_path / "summary.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    summary.write_text("earlier")
    render("github", REPORT)
    assert summary.read_text().startswith("earlier\n### devfix\n\n2 findings on 2 virtual GPUs.")
    assert "+größe = torch.zeros(3, device=x.device)\n" in summary.read_text()
    summary.write_bytes(b"x" * (2**20 - 600))
    render("github", REPORT)
    assert 2**20 - 600 < summary.stat().st_size <= 2**20


def test_code_quality():
    first, second = document("gitlab")
    assert first.pop("fingerprint") != second["fingerprint"]
    assert first == {
        "description": "`größe` is made on the CPU",
        "check_name": "missing-device",
        "severity": "critical",
        "location": {"path": "src/model.py", "lines": {"begin": 3}},
    }


def test_fingerprints_survive_a_shift_and_differ_for_equal_lines():
    shifted = replace(FINDING, location=Location("src/model.py", 4, 8, 4, 22))
    report = Report((shifted, shifted), sources={"src/model.py": Source("\n" + TEXT)})
    first, second = (item["fingerprint"] for item in document("gitlab", report))
    assert first == document("gitlab")[0]["fingerprint"] != second

"""What `devfix rules` shows."""

from collections.abc import Sequence

from rich.console import Console

from devfix.findings.model import Rule
from devfix.report.diff import diff_lines
from devfix.report.layout import print_line, print_prose, styled


def print_rules(console: Console, rules: Sequence[Rule]) -> None:
    width = max(len(rule.name) for rule in rules) + 2
    for rule in rules:
        safety = (rule.safety or "no fix").ljust(8)
        line = styled((rule.name.ljust(width), "bold"), (safety, "dim"), rule.summary)
        print_prose(console, line, hang=width + len(safety))


def print_rule(console: Console, rule: Rule, before: str, after: str) -> None:
    print_prose(console, styled((rule.name, "bold"), f": {rule.summary}"))
    for paragraph in rule.explanation.strip().split("\n\n"):
        console.line()
        print_prose(console, styled(" ".join(paragraph.split())), hang=0)
    console.line()
    print_prose(console, styled(("Fix", "bold"), f": {rule.safety or 'none'}"))
    console.line()
    for line in diff_lines(before, after or before):
        print_line(console, line)

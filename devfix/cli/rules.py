"""`devfix rules`."""

from typing import Annotated

import typer

from devfix.cli.completion import rule_names
from devfix.cli.output import page


def rules(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", autocompletion=rule_names, help="The rule to show.")
    ] = None,
) -> None:
    """List the rules, or show one with its example."""
    from devfix.config import check_known
    from devfix.plan import catalog
    from devfix.report.rules import print_rule, print_rules

    by_name = {rule.name: rule for rule in catalog.rules()}
    with page() as console:
        if name is None:
            print_rules(console, list(by_name.values()))
        else:
            check_known("rule", name, by_name)
            print_rule(console, by_name[name], *catalog.example(name))

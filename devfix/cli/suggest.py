"""`devfix suggest`. It reads only the report: no project code, no torch and no checkout."""

import contextlib
import os
from pathlib import Path
from typing import Annotated

import typer

from devfix.common.errors import DevfixError

app = typer.Typer(help="Post a JSON report as review suggestions.", no_args_is_help=True)

ReportPath = Annotated[Path, typer.Argument(metavar="REPORT.json", help="From `devfix fix --format json`.")]
Number = Annotated[
    int | None, typer.Option("--pr", metavar="N", min=1, help="The request, if CI's variables name none.")
]
Label = Annotated[
    str, typer.Option("--label", metavar="NAME", help="Keeps apart the comments of several reports.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print what would be posted, and post nothing.")]


@app.command()
def github(
    report: ReportPath, number: Number = None, label: Label = "default", dry_run: DryRun = False
) -> None:
    """Post one review on a pull request. Set GITHUB_TOKEN."""
    _suggest("github", report, number, label, dry_run)


@app.command()
def gitlab(
    report: ReportPath, number: Number = None, label: Label = "default", dry_run: DryRun = False
) -> None:
    """Post discussions on a merge request. Set GITLAB_TOKEN."""
    _suggest("gitlab", report, number, label, dry_run)


def _suggest(name: str, path: Path, number: int | None, label: str, dry_run: bool) -> None:
    # httpx is slow to import, and no other command needs it.
    from devfix.findings.report_file import read_report
    from devfix.forges import github, gitlab
    from devfix.forges.api import ReadOnly
    from devfix.forges.forge import Marker
    from devfix.forges.post import post
    from devfix.report.formats import render

    report, marker = read_report(path), Marker(label)
    service = {"github": github, "gitlab": gitlab}[name]
    with contextlib.closing(service.connect(os.environ, typer.echo, needs_token=not dry_run)) as api:
        try:
            if request := service.find_request(api, os.environ, number):
                post(report, request, marker, typer.echo, dry_run=dry_run)
            else:
                typer.echo("Nothing to post: the commit that was run is the head of no open pull request.")
        except ReadOnly as error:
            if name != "github":
                raise DevfixError(f"{error}; it needs the api scope and the Developer role") from None
            # Every pull request from a fork has such a token, and its author should still see the findings.
            typer.echo(f"Showing annotations instead of a review, since {error}")
            typer.echo(render("github", report), nl=False)
        except (KeyError, TypeError, AttributeError) as error:
            raise DevfixError(f"the event or an answer is not as {name} documents it: {error!r}") from error

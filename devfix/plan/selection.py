"""Leaves out the findings that the user does not want."""

import re
from collections.abc import Callable
from functools import partial

from devfix.diagnosis.suppression import is_suppressed
from devfix.diagnosis.symptoms import Evidence, Symptom
from devfix.findings.model import Finding, Fix
from devfix.launch.options import Options
from devfix.plan.candidates import candidates_for, holds_of_best
from devfix.plan.problems import Problem, diagnose


def is_selected(options: Options, rule: str) -> bool:
    return rule not in options.ignore and (not options.select or rule in options.select)


def is_wanted(evidence: Evidence, options: Options, finding: Finding) -> bool:
    workspace = evidence.workspace
    return (
        is_selected(options, finding.rule)
        and not workspace.is_excluded(finding.location.path)
        and not is_suppressed(workspace, finding)
    )


def wanted_symptoms(evidence: Evidence, options: Options) -> list[Symptom]:
    """Ignoring the best explanation of a symptom ignores the symptom, so that no other rule then fixes it."""
    return [each for each in evidence.symptoms if holds_of_best(each, partial(is_wanted, evidence, options))]


def wanted_problems(
    evidence: Evidence, options: Options, has_failed: Callable[[Symptom, Fix], bool] = lambda *_: False
) -> list[Problem]:
    symptoms = wanted_symptoms(evidence, options)

    def is_open(symptom: Symptom, finding: Finding) -> bool:
        return not finding.fix or (
            not has_failed(symptom, finding.fix) and is_wanted(evidence, options, finding)
        )

    def is_portable(symptom: Symptom, finding: Finding) -> bool:
        """Where the best fix follows the file's habit of `.cuda()`, its rule's other spellings go first."""
        best, *others = (each for each in candidates_for(symptom) if is_open(symptom, each))
        if not (best.fix and _hard_codes_cuda(evidence, best.fix)):
            return True
        spellings = [
            each
            for each in others
            if each.rule == best.rule
            and each.fix
            and not each.fix.is_harmful
            and not _hard_codes_cuda(evidence, each.fix)
        ]
        return not spellings or finding in spellings

    return diagnose(
        symptoms,
        lambda *offer: is_open(*offer) and (not options.portable or is_portable(*offer)),
        unsafe=options.unsafe,
    )


def _hard_codes_cuda(evidence: Evidence, fix: Fix) -> bool:
    return any(
        re.search(r"""[."']cuda\b""", each.text)
        or evidence.workspace.text_of(each.path).endswith(".cuda(", 0, each.start)
        for each in fix.edits
    )

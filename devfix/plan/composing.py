"""Whether fixes can be made together."""

from collections.abc import Sequence

from devfix.common.errors import DevfixError
from devfix.diagnosis.symptoms import Evidence
from devfix.findings.model import Fix
from devfix.source.patching.edits import apply_edits, by_path


def composes(evidence: Evidence, fixes: Sequence[Fix]) -> bool:
    """Whether the fixes can all be made, with no two rewriting the same expression."""
    edits = dict.fromkeys(edit for fix in fixes for edit in fix.edits)
    inline = [
        (edit.path, edit.start, edit.end, edit.order)
        for edit in edits
        if not edit.text.endswith(("\n", "\r"))
    ]
    try:
        for path, own in by_path(edits).items():
            apply_edits(evidence.workspace.sources[path], own)
    except DevfixError:
        return False
    return len(inline) == len(set(inline))

"""Prints each miss, then the shares."""

from collections import Counter
from textwrap import indent
from typing import Any

_COLUMNS = {
    "Repaired": lambda record: record["outcome"] == "repaired",
    "On the mutated line": lambda record: record.get("on_line", False),
    "And nowhere else": lambda record: record.get("only_on_line", False),
}


def print_scores(records: list[dict[str, Any]]) -> None:
    for record in sorted(records, key=lambda each: (each["outcome"] != "repaired", each["name"])):
        if not record.get("on_line"):
            _print_miss(record)
    rows = {
        library: [record for record in records if record["library"] == library]
        for library in sorted({record["library"] for record in records})
    }
    rows["Stopped by PyTorch"] = [record for record in records if not record["raised_by_library"]]
    rows["Stopped by the library's own check"] = [record for record in records if record["raised_by_library"]]
    rows["All"] = records
    print(f"| | Mutants | {' | '.join(_COLUMNS)} |\n|{'---|' * (len(_COLUMNS) + 2)}")
    for title, row in rows.items():
        if row:
            counts = [sum(map(holds, row)) for holds in _COLUMNS.values()]
            print(f"| {title} | {len(row)} | {' | '.join(f'{n} ({n / len(row):.0%})' for n in counts)} |")
    print(f"\nOutcomes: {dict(Counter(record['outcome'] for record in records))}")
    wrong = [each for each in records if each.get("claimed") and each["outcome"] == "still fails"]
    print(f"Said to pass, but still fail: {len(wrong)}")
    unsafe = [each for each in records if each["outcome"] == "repaired" and each["unsafe"]]
    print(f"Repaired with an unsafe fix: {len(unsafe)}")


def _print_miss(record: dict[str, Any]) -> None:
    outcome = "repaired elsewhere" if record["outcome"] == "repaired" else record["outcome"]
    changes = [line for line in record.get("patch", "").splitlines() if line.startswith(("+", "-"))]
    details = [
        record["statement"],
        record["error"][:200],
        *record.get("findings", ()),
        *changes,
        record["detail"],
    ]
    print(f"{record['name']} in {record['scenario']}: {outcome}")
    print(indent("\n".join(filter(None, details)), "    "), end="\n\n")

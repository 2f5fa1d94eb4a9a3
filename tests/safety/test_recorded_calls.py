"""The proofs against what real CUDA did, for each mix of devices that a call accepted."""

import itertools
import json
from pathlib import Path

from proof_cases import outcome

RECORDED = Path(__file__).parents[1] / "runtime/interceptor/programs/cuda_truth/calls.jsonl"


def accepted_mixes():
    seen = set()
    for row in map(json.loads, RECORDED.read_text("utf-8").splitlines()):
        for placement, result in row["outcomes"].items():
            devices, shapes = placement.split(), []
            call = written(row, (f"t{index}" for index in itertools.count()), shapes)
            key = row["call"], placement, tuple(map(bool, shapes))
            if len(set(devices)) > 1 and not result.startswith("error") and key not in seen:
                seen.add(key)
                made = (
                    f"t{i} = torch.ones({shapes[i]}, device={each!r})\n" for i, each in enumerate(devices)
                )
                yield row, devices, result, "import torch, tracker\n" + "".join(made), call


def written(row, operands, shapes):
    def text(value):
        match value:
            case list():
                return f"[{', '.join(map(text, value))}]"
            case {"tuple": items}:
                return f"tuple({text(items)})"
            case {"torch": name}:
                return f"torch.{name}"
            case {"shape": shape}:
                shapes.append(shape)
                return next(operands)
        return repr(value)

    given = [*map(text, row["args"]), *(f"{name}={text(each)}" for name, each in row["kwargs"].items())]
    space, _, name = row["call"].rpartition(".")
    function = f"{given.pop(0)}.{name}" if space == "torch.Tensor" else row["call"]
    return f"{function}({', '.join(given)})"


def test_no_call_that_worked_is_taken_to_fail(tmp_path):
    """That would excuse whatever an edit does to the rest of the run."""
    excused = set()
    for row, _, _, made, call in accepted_mixes():
        before, after = (f"{made}{call}\ntracker.log(torch.ones(2){edit})\n" for edit in ("", ".cuda()"))
        if outcome({"main.py": before}, {"main.py": after}, tmp_path)[0] in ("proved", "leaves"):
            excused.add(row["call"])
    assert not excused, "\n".join(sorted(excused))


def test_a_proved_transfer_at_the_use_changes_no_call_that_worked(tmp_path):
    changed, proved = set(), 0
    for row, devices, result, made, call in accepted_mixes():
        for moved, staying in itertools.permutations(range(len(devices)), 2):
            operands = [f"t{i}{f'.to(t{staying}.device)' * (i == moved)}" for i in range(len(devices))]
            kept = ", ".join(f"t{i}" for i in range(len(devices)))
            before, after = (
                {"main.py": f"{made}tracker.log({each}, {kept})\n"}
                for each in (call, written(row, iter(operands), []))
            )
            if devices[moved] == devices[staying] or outcome(before, after, tmp_path)[0] != "proved":
                continue
            proved += 1
            placement = [devices[staying] if i == moved else each for i, each in enumerate(devices)]
            now = (
                placement[0] if len(set(placement)) == 1 else row["outcomes"].get(" ".join(placement), result)
            )
            is_written = moved == 0 and row["call"].endswith("_") and not row["call"].endswith("__")
            if is_written or result not in (now, "no tensor"):
                changed.add((row["call"], *devices, moved))
    assert not changed, "\n".join(sorted(map(str, changed)))
    assert proved > 20

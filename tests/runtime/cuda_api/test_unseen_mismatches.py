"""The evidence for mismatches and placements that never reach the interceptor."""

import pytest

from devfix.trace.records import Mismatch


@pytest.fixture(scope="module")
def trace(with_programs):
    return with_programs().trace("mistakes.py", gpus=2)


def found_in(trace, function):
    return [each for each in trace.all(Mismatch) if each.frames[0].function.startswith(function)]


def placements(trace, mismatch):
    steps = (trace.placements[operand.origin] for operand in mismatch.operands)
    return [(step.kind, step.op, step.device, step.chosen) for step in steps]


def test_healing_gets_the_program_to_its_end(trace):
    assert trace.succeeded
    assert {mismatch.action for mismatch in trace.all(Mismatch)} == {"healed"}


def test_a_generator_knows_where_it_was_made(trace):
    mismatches = found_in(trace, "seeded")
    assert [(each.kind, each.target) for each in mismatches] == [
        ("generator", "cuda:0"),
        ("generator", "cuda:1"),
    ]
    assert ("factory", "Generator", "cpu", "default") in placements(trace, mismatches[0])


def test_rng_states_belong_on_the_host(trace):
    mismatches = found_in(trace, "restored")
    assert [(each.kind, each.op, each.target, each.operands[0].slot) for each in mismatches] == [
        ("host", "set_rng_state", "cpu", (0,)),
        ("host", "set_rng_state_all", "cpu", (0, 0)),
    ]
    assert placements(trace, mismatches[0]) == [("load", "load", "cuda:0", "explicit")]


def test_loaded_tensors_point_to_their_load(trace):
    (mismatch,) = found_in(trace, "loaded")
    assert placements(trace, mismatch) == [
        ("load", "load", "cuda:1", "default"),
        ("load", "unpickle", "cuda:0", "default"),
    ]
    (mismatch,) = found_in(trace, "opened")
    assert placements(trace, mismatch)[0] == ("load", "safe_open", "cpu", "default")


def test_data_parallel_needs_its_module_on_the_first_device(trace):
    primary, operands = found_in(trace, "wrapped")
    assert (primary.kind, primary.target, primary.operands[0].device) == ("primary", "cuda:1", "cuda:0")
    assert primary.operands[0].holders[0].link == "parameter"
    assert placements(trace, operands)[0] == ("transfer", "gather", "cuda:1", "explicit")


def test_replicas_know_how_their_tensors_came(trace):
    (mismatch,) = found_in(trace, "replicated")
    assert mismatch.in_replica and mismatch.target == "cuda:1"
    assert [op for _, op, _, _ in placements(trace, mismatch)] == ["cuda", "scatter", "replicate"]


def test_a_process_group_is_part_of_the_evidence(trace):
    collective, primary = found_in(trace, "distributed")
    assert (collective.kind, collective.op, collective.target) == ("collective", "all_gather", "cuda:0")
    assert (primary.kind, primary.op, primary.target) == ("primary", "DistributedDataParallel", "cuda:0")
    assert collective.rank == 0 and collective.process_group[0].function == "distributed"

import itertools
import random

import pytest

from devfix.safety.solver import Solver
from devfix.safety.symbolic.logic import Logic, OverBudgetError


def test_it_agrees_with_trying_every_assignment():
    chance, answers = random.Random(0), set()
    for _ in range(300):
        solver, clauses = Solver(lambda steps: None), []
        variables = [solver.variable() for _ in range(8)]
        worlds = [set(each) for each in itertools.product(*((one, -one) for one in variables))]
        for _ in range(5):
            for _ in range(7):
                size = chance.choice([1, *[2] * 4, *[3] * 25])
                clauses.append([chance.choice(variables) * chance.choice((1, -1)) for _ in range(size)])
                solver.add(clauses[-1])
                worlds = [each for each in worlds if each.intersection(clauses[-1])]
            assumed = chance.choice(variables) * chance.choice((1, -1))
            answers.add(answer := solver.allows(assumed))
            assert answer == any(assumed in each for each in worlds), (clauses, assumed)
    assert answers == {True, False}


def test_a_hard_question_stops_at_the_budget():
    solver = Solver(Logic(1000).spend)
    holes = [[solver.variable() for _ in range(9)] for _ in range(10)]
    for pigeon in holes:
        solver.add(pigeon)
    for one, other in itertools.combinations(holes, 2):
        for pair in zip(one, other, strict=True):
            solver.add(-each for each in pair)
    with pytest.raises(OverBudgetError):
        solver.allows(holes[0][0])

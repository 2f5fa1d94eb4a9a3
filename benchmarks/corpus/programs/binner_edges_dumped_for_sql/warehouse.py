import numpy as np


def case_expression(column, card):
    *lower, top = card.points.tolist()
    cuts = np.round(np.asarray(card.edges), 2)
    arms = " ".join(f"WHEN {column} <= {cut} THEN {points}" for cut, points in zip(cuts, lower))
    return f"CASE {arms} ELSE {top} END"

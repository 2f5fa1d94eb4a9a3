


def concordance(risk, time):
    earlier = time[:, None] < time[None, :]
    riskier = risk[:, None] > risk[None, :]
    return float((earlier & riskier).sum()) / float(earlier.sum())

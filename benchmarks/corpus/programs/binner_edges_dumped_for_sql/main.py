import sys

import torch

from scorecard import Scorecard

dev = torch.device("cuda" if torch.cuda.is_available() else "cpu")
income = torch.linspace(10, 90, 12)
card = Scorecard(income, bins=4).to(dev)
defaulted = (income < 30).float().to(dev)
torch.nn.functional.binary_cross_entropy_with_logits(card(income.to(dev)), defaulted).backward()
if "--emit-sql" in sys.argv:
    from warehouse import case_expression

    print(case_expression("income", card))
print("ok")

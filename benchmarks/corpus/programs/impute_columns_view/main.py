import argparse

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def regress(known, target, seen):
    known, target, seen = known.to(DEVICE), target.to(DEVICE), seen.to(DEVICE)
    a, b = known[seen], target[seen]
    weights = torch.linalg.solve(a.T @ a, a.T @ b)
    return known @ weights


def impute(table, index, method):
    column = table[:, index]
    missing = column.isnan()
    if method == "median":
        guess = column[~missing].median().expand(len(column))
    else:
        guess = regress(table[:, :index], column, ~missing)
    column.nan_to_num_(0.0)
    column.add_(guess * missing)
    return int(missing.sum())


def lab_results(patients=60):
    table = torch.randn(patients, 4)
    table[:, 3] = 0.5 * table[:, 0] - table[:, 2]
    complete = table.clone()
    table[::6, 3] = float("nan")
    return table, complete


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--method", choices=["regression", "median"], default="regression")
    args = parser.parse_args()
    torch.manual_seed(0)
    table, complete = lab_results()
    assert impute(table, 3, args.method) == 10
    assert not table.isnan().any()
    if args.method == "regression":
        assert torch.allclose(table, complete, atol=0.02)
    print("ok")


if __name__ == "__main__":
    main()

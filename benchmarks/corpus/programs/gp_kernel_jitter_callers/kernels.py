import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def rbf(a, b, scale=0.6):
    return torch.exp(-(a[:, None] - b[None]) ** 2 / (2 * scale ** 2))


def gram(points, noise=1e-2):
    return rbf(points, points) + noise * torch.eye(len(points))


def posterior_mean(x, y, query):
    x, y, query = x.to(DEVICE), y.to(DEVICE), query.to(DEVICE)
    return rbf(query, x) @ torch.linalg.solve(gram(x), y)

import torch

from ratings import make_loader
from recommender import Factorization, fit

RATINGS = [(user, item, float((user + item) % 3)) for user in range(4) for item in range(3)]

if __name__ == "__main__":
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = Factorization(users=4, items=3).to(device)
    loader = make_loader(RATINGS, device, workers=2)
    losses = fit(model, loader, epochs=2)

    assert loader.num_workers == 2
    assert model.users.weight.device.type == device.type
    assert losses[1] < losses[0]
    print("ok")

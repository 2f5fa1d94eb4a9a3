import torch


def build():
    model = torch.nn.Linear(5, 1)
    return model, torch.optim.SGD(model.parameters(), lr=0.03, momentum=0.7, foreach=False)


def snapshot(store, model, optimizer):
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, store)


def restore(store):
    store.seek(0)
    state = torch.load(store, map_location="cpu")
    model, optimizer = build()
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return model, optimizer

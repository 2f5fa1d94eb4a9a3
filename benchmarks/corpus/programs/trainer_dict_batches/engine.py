import torch


class Trainer:
    def __init__(self, model, lr=0.04):
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = model.to(self.device)
        self.optimizer = torch.optim.Adam(model.parameters(), lr=lr)

    def batches(self):
        raise NotImplementedError

    def compute_loss(self, batch):
        raise NotImplementedError

    def fit(self):
        losses = []
        for batch in self.batches():
            loss = self.compute_loss(batch)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            losses.append(loss.item())
        return losses

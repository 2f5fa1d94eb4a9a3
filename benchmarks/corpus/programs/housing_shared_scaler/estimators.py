import torch
from torch import nn

from preprocessing import StandardScaler

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class RidgeRegressor:
    def fit(self, x, y):
        self.scaler = StandardScaler().fit(x)
        z = self.scaler.transform(x)
        self.intercept_ = y.mean()
        self.coef_ = torch.linalg.solve(z.T @ z + 0.1 * torch.eye(z.shape[1]), z.T @ y)

    def predict(self, x):
        return self.scaler.transform(x) @ self.coef_ + self.intercept_


class NeuralRegressor:
    def fit(self, x, y):
        self.scaler = StandardScaler().fit(x)
        z, y = self.scaler.transform(x).to(DEVICE), y.to(DEVICE)
        self.net = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1)).to(DEVICE)
        opt = torch.optim.Adam(self.net.parameters(), lr=0.03)
        for _ in range(80):
            opt.zero_grad()
            nn.functional.mse_loss(self.net(z)[:, 0], y).backward()
            opt.step()

    @torch.no_grad()
    def predict(self, x):
        z = self.scaler.transform(x.to(DEVICE))
        return self.net(z)[:, 0].cpu()

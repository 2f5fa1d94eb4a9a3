import torch
from torch import nn
from torch.utils.data import DataLoader

from loops import evaluate, train_epoch
from windows import SensorWindows

if __name__ == "__main__":
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    signal = torch.arange(40.0).mul(0.6).sin().numpy()
    train = DataLoader(SensorWindows(signal[:28], 4, device), batch_size=6, num_workers=1)
    held_out = DataLoader(SensorWindows(signal[28:], 4, device), batch_size=4, num_workers=1)
    model = nn.Linear(4, 1).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)

    before = evaluate(model, held_out, device)
    train_epoch(model, train, optimizer, device)
    after = evaluate(model, held_out, device)

    assert train.num_workers == held_out.num_workers == 1
    assert model.weight.device.type == device.type
    assert after < before
    print("ok")

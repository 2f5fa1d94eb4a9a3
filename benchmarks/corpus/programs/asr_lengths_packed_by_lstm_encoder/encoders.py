import torch
from torch import nn


class ConvEncoder(nn.Conv1d):
    def __init__(self, dim):
        super().__init__(dim, dim, 3, padding=1)

    def forward(self, feats, lengths):
        hidden = super().forward(feats.transpose(1, 2))
        valid = torch.arange(feats.size(1), device=feats.device) < lengths[:, None]
        return (hidden * valid[:, None]).sum(2) / valid.sum(1, keepdim=True)


class LstmEncoder(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.rnn = nn.LSTM(dim, dim, batch_first=True)

    def forward(self, feats, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(feats, lengths, batch_first=True)
        return self.rnn(packed)[1][0][-1]


ENCODERS = {"conv": ConvEncoder, "lstm": LstmEncoder}

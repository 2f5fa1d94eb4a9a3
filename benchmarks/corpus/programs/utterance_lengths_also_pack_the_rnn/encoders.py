import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class ConvEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(5, 6, 3, padding=1)

    def forward(self, frames, lengths):
        return self.conv(frames.transpose(1, 2)).transpose(1, 2)


class GruEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(5, 6, batch_first=True)

    def forward(self, frames, lengths):
        packed, _ = self.rnn(pack_padded_sequence(frames, lengths, batch_first=True))
        return pad_packed_sequence(packed, batch_first=True)[0]


def masked_mean(states, lengths):
    keep = torch.arange(states.size(1), device=states.device) < lengths[:, None]
    return (states * keep[..., None]).sum(1) / keep.sum(1, keepdim=True)


ENCODERS = {"conv": ConvEncoder, "gru": GruEncoder}

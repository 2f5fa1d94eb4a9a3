import torch
import torch.nn.functional as F


@torch.no_grad()
def knn_accuracy(encoder, bank, bank_labels, queries, query_labels):
    keys = F.normalize(encoder(bank), dim=1)
    asked = F.normalize(encoder(queries), dim=1)
    nearest = (asked @ keys.t()).argmax(1).tolist()
    return sum(bank_labels[i] == want for i, want in zip(nearest, query_labels)) / len(nearest)

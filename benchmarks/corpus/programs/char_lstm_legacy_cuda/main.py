import argparse

import torch
import torch.nn as nn

parser = argparse.ArgumentParser(description="character language model")
parser.add_argument("--no-cuda", action="store_true")
parser.add_argument("--nhid", type=int, default=24)
args = parser.parse_args()
args.cuda = not args.no_cuda and torch.cuda.is_available()
torch.manual_seed(1111)

text = "the quick brown fox jumps over the lazy dog "
vocab = sorted(set(text))
ids = torch.LongTensor([vocab.index(c) for c in text]).view(-1, 1)


class CharModel(nn.Module):
    def __init__(self, ntoken, nhid):
        super(CharModel, self).__init__()
        self.nhid = nhid
        self.encoder = nn.Embedding(ntoken, nhid)
        self.rnn = nn.LSTMCell(nhid, nhid)
        self.decoder = nn.Linear(nhid, ntoken)

    def init_hidden(self, bsz):
        return torch.zeros(2, bsz, self.nhid)

    def forward(self, tokens, hidden):
        h, c = hidden[0], hidden[1]
        outputs = []
        for emb in self.encoder(tokens):
            h, c = self.rnn(emb, (h, c))
            outputs.append(h)
        return self.decoder(torch.cat(outputs))


model = CharModel(len(vocab), args.nhid)
if args.cuda:
    model.cuda()
    ids = ids.cuda()
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)

for epoch in range(20):
    model.zero_grad()
    output = model(ids[:-1], model.init_hidden(1))
    loss = nn.functional.cross_entropy(output, ids[1:].view(-1))
    loss.backward()
    optimizer.step()

print("final loss %.3f" % loss.item())
assert loss.item() < 0.5
print("ok")

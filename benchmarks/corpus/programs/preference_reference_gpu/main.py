import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


def pick_devices():
    if torch.cuda.device_count() > 1:
        return torch.device("cuda", 0), torch.device("cuda", 1)
    return torch.device("cpu"), torch.device("cpu")


def language_model():
    return nn.Sequential(nn.Embedding(12, 8), nn.Linear(8, 12))


def sequence_logp(model, tokens, device):
    tokens = tokens.to(device)
    logp = model(tokens[:, :-1]).log_softmax(-1)
    return logp.gather(2, tokens[:, 1:, None]).sum((1, 2))


class Reference:
    def __init__(self, policy, device):
        self.device = device
        self.model = language_model().to(device).requires_grad_(False)
        self.model.load_state_dict(policy.state_dict())

    def margin(self, chosen, rejected):
        return sequence_logp(self.model, chosen, self.device) - sequence_logp(self.model, rejected, self.device)

    def build_cache(self, chosen, rejected):
        cache = torch.empty(0, device=self.device)
        for good, bad in zip(chosen.split(4), rejected.split(4)):
            cache = torch.cat([cache, self.margin(good, bad)])
        return cache.cpu()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cache-reference", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    train_device, ref_device = pick_devices()
    policy = language_model().to(train_device)
    reference = Reference(policy, ref_device)
    chosen, rejected = torch.randint(0, 6, (12, 5)), torch.randint(6, 12, (12, 5))
    cache = reference.build_cache(chosen, rejected).to(train_device) if args.cache_reference else None
    opt = torch.optim.Adam(policy.parameters(), lr=0.05)
    for _ in range(15):
        margin = sequence_logp(policy, chosen, train_device) - sequence_logp(policy, rejected, train_device)
        baseline = reference.margin(chosen, rejected) if cache is None else cache
        loss = -F.logsigmoid(0.5 * (margin - baseline)).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.2
    print("ok")


if __name__ == "__main__":
    main()

"""Loops that would run for hours. A line that ends in `# reached` must run all the same."""

import itertools
from types import SimpleNamespace

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from tqdm import tqdm

model = nn.Linear(2, 1).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.ones(4, 2).cuda()
config = SimpleNamespace(max_steps=10**9, unlimited=-1, every=10**6, dry_run=False)
loader = DataLoader(TensorDataset(torch.ones(1, 2).expand(10**8, 2)))


def learn(inputs=batch):
    model(inputs).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def learning_rate(step):
    if step < 10**6:
        return 0.01
    assert 0 <= (step - 10**6) / config.max_steps <= 1
    return torch.tensor(0.001).item()  # reached


def estimate_loss():
    losses = torch.zeros(10**7)
    with torch.no_grad():
        for index in range(len(losses)):
            losses[index] = model(batch).sum().item()
    return losses.mean()  # reached


def like_nanogpt():
    step = 0
    while True:
        optimizer.param_groups[0]["lr"] = learning_rate(step)
        if step % config.every == 0:
            loss = estimate_loss()
            if step > 0:
                loss.clone()  # reached
        for _ in range(2):
            learn()
        step += 1
        if step > config.max_steps:
            break
    assert step == config.max_steps + 1


def like_makemore():
    step, taken = 0, []
    while True:
        learn()
        if step > 0 and step % 5_000_000 == 0:
            taken.append("evaluate")
        elif step > 0 and not step % 2_000_000:
            taken.append("sample")
        step += 1
        if config.unlimited >= 0 and step >= config.unlimited:
            break
    assert taken == ["evaluate", "sample"], taken


class LikeMinGPT:
    def run(self, on_batch_end):
        self.iter_num, self.max_iters = 0, None
        batches = iter(loader)
        while True:
            try:
                (inputs,) = next(batches)
            except StopIteration:
                batches = iter(loader)
                (inputs,) = next(batches)
            learn(inputs.cuda())
            on_batch_end(self)
            self.iter_num += 1
            if self.max_iters is not None and self.iter_num >= self.max_iters:
                break


def on_batch_end(trainer):
    if trainer.iter_num % 10**7 == 10**7 - 1:
        batch.abs()  # reached


def like_the_word_language_model():
    def train():
        for index, start in enumerate(range(0, 10**9, 35)):
            assert start == index * 35
            learn()
            if index % config.every == 0 and index > 0:
                batch.neg()  # reached
            if config.dry_run:
                break

    try:
        for _epoch in range(1, 4001):
            train()
    except KeyboardInterrupt:
        pass


def with_stages():
    teacher, progress = nn.Linear(2, 1), tqdm(range(10**8), disable=True)
    for epoch in progress:
        learn()
        if epoch > 5 * 10**7:
            teacher(batch).sum()  # reached
        if epoch == 5 * 10**7:
            teacher.cuda()
        if epoch + 1 == len(progress):
            result = batch.sum()
    return result


def with_history():
    losses = []
    for epoch in range(10**8):
        losses.append(model(batch).sum().item())
        if epoch % config.every == 0 or epoch == 10**8 - 1:
            print(losses[epoch])


def while_below():
    step = 0
    while step < config.max_steps:
        for _ in range(3):
            learn()
            step += 1
    else:
        batch.exp()  # reached


def returning():
    seen = 0
    while True:
        learn()
        seen += len(batch)
        if seen >= config.max_steps:
            return model


def endless_batches():
    while True:
        yield from loader


def from_a_generator():
    for (inputs,) in endless_batches():
        learn(inputs.cuda())


def without_a_module():  # noqa: RET503
    weight = torch.ones(2, device="cuda", requires_grad=True)
    for step in itertools.count():
        (batch @ weight).sum().backward()
        if step >= config.max_steps:
            return weight.grad


def over_a_loader():
    for (inputs,) in tqdm(loader, disable=True):
        model(inputs.cuda())


def in_a_comprehension():
    return sum(model(inputs.cuda()).item() for (inputs,) in loader)


like_nanogpt()
like_makemore()
LikeMinGPT().run(on_batch_end)
like_the_word_language_model()
with_stages()
with_history()
while_below()
assert returning() is model
from_a_generator()
assert without_a_module() is not None
over_a_loader()
in_a_comprehension()
batch.log()  # reached

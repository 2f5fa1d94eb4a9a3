import torch


class Task:
    def __init__(self, name, prompts, answers):
        self.name, self.prompts = name, prompts
        self.key = torch.tensor(answers)

    @torch.no_grad()
    def accuracy(self, model):
        home = next(model.parameters()).device
        chosen = model(self.prompts.to(home)).argmax(-1)
        return (chosen == self.key).float().mean().item()


def leaderboard(entrants, tasks):
    means = {name: sum(t.accuracy(model) for t in tasks) / len(tasks) for name, model in entrants.items()}
    return sorted(means.items(), key=lambda row: -row[1])

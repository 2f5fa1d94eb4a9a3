import argparse

import numpy as np
import torch
import torch.nn as nn

STATES, GAMMA = 5, 0.8
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def corridor():
    state = np.repeat(np.arange(STATES - 1), 2)
    action = np.tile([0, 1], STATES - 1)
    following = np.clip(state + 2 * action - 1, 0, STATES - 1)
    reward = (following == STATES - 1).astype(np.float32)
    return state, action, reward, following


def td_target(reward, next_value):
    return reward + GAMMA * (1 - reward) * next_value


def tabular():
    s, a, r, s2 = corridor()
    q = np.zeros((STATES, 2))
    for _ in range(20):
        q[s, a] = td_target(r, q[s2].max(1))
    return q


def dqn():
    s, a, r, s2 = map(torch.from_numpy, corridor())
    s, a, s2 = s.to(device), a.to(device), s2.to(device)
    net = nn.Embedding(STATES, 2).to(device)
    opt = torch.optim.SGD(net.parameters(), lr=2.0)
    for _ in range(120):
        with torch.no_grad():
            target = td_target(r, net(s2).max(1).values)
        loss = nn.functional.mse_loss(net(s).gather(1, a[:, None]).squeeze(1), target)
        opt.zero_grad()
        loss.backward()
        opt.step()
    return net.weight.detach().cpu().numpy()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--agent", choices=["dqn", "tabular"], default="dqn")
    args = parser.parse_args()
    torch.manual_seed(0)
    q = dqn() if args.agent == "dqn" else tabular()
    assert (q[:-1].argmax(1) == 1).all()
    assert abs(q[0, 1] - GAMMA**3) < 0.02
    print("ok")


if __name__ == "__main__":
    main()

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


def pick_devices():
    count = torch.cuda.device_count()
    if count == 0:
        return torch.device("cpu"), torch.device("cpu")
    return torch.device("cuda:0"), torch.device("cuda", count - 1)


def objective(logits, labels, soft):
    loss = F.cross_entropy(logits, labels)
    if soft is not None:
        loss = loss + F.kl_div(logits.log_softmax(1), soft, reduction="batchmean")
    return loss


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--teacher", choices=["online", "none"], default="online")
    args = parser.parse_args()
    torch.manual_seed(0)
    student_dev, teacher_dev = pick_devices()
    teacher = nn.Linear(10, 4).requires_grad_(False)
    x = torch.randn(128, 10)
    y = teacher(x).argmax(1).to(student_dev)
    teacher.to(teacher_dev)
    student = nn.Linear(10, 4).to(student_dev)
    opt = torch.optim.Adam(student.parameters(), lr=0.05)
    for _ in range(50):
        soft = None
        if args.teacher == "online":
            soft = (4 * teacher(x.to(teacher_dev))).softmax(1)
        logits = student(x.to(student_dev))
        loss = objective(logits, y, soft)
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert (logits.argmax(1) == y).float().mean().item() > 0.85
    print("ok")


if __name__ == "__main__":
    main()

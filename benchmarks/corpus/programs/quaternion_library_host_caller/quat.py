"""Unit quaternions, scalar first."""

import torch


def multiply(p, q):
    w = p[:1] * q[:1] - (p[1:] * q[1:]).sum(0, keepdim=True)
    return torch.cat([w, p[:1] * q[1:] + q[:1] * p[1:] + torch.linalg.cross(p[1:], q[1:])])


def rotate(q, point):
    pure = torch.cat([torch.zeros(1), point])
    conjugate = torch.cat([q[:1], -q[1:]])
    return multiply(multiply(q, pure), conjugate)[1:]

import sys

import torch

RATE, HOP = 48000, 160


class Aligner:
    def __init__(self, posteriors):
        self.posteriors = posteriors

    def onsets(self, frame_starts):
        """First sample of each phone."""
        active = self.posteriors > 0.5
        never = frame_starts.max().item() + HOP
        candidates = torch.where(active, frame_starts[:, None], never)
        return candidates.min(dim=0).values.long().tolist()


def frame_clock(first_sample, frames):
    return first_sample + HOP * torch.arange(frames)


def textgrid(phones, onsets):
    return "\n".join(f"{start / RATE:.5f}\t{phone}" for phone, start in zip(phones, onsets))


device = "cuda" if torch.cuda.is_available() else "cpu"
start = 3 * 3600 * RATE + 7
posteriors = torch.eye(3, device=device).repeat_interleave(2, dim=0)
found = Aligner(posteriors).onsets(frame_clock(start, 6))
print(textgrid(["k", "ae", "t"], found))
if "--to-the-sample" in sys.argv:
    assert found == [start, start + 2 * HOP, start + 4 * HOP], found
print("ok")

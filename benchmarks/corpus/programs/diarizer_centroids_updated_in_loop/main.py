import sys

import torch
import torch.nn.functional as F


class OnlineDiarizer:
    def __init__(self, enrolled, momentum=0.5):
        self.voices = {name: torch.tensor(vector) for name, vector in enrolled.items()}
        self.momentum = momentum

    def assign(self, embedding):
        for name, centroid in self.voices.items():
            if F.cosine_similarity(centroid, embedding, dim=0) > 0.8:
                centroid.lerp_(embedding, self.momentum)
                return name
        return "unknown"

    def export(self):
        return {name: centroid.numpy().round(3).tolist() for name, centroid in self.voices.items()}


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
diarizer = OnlineDiarizer({"agent": [1.0, 0.0], "caller": [-1.0, 0.0]})
angles = torch.tensor([0.4, 0.7, 0.95], device=device)  # the agent walks away from the microphone
embeddings = torch.stack([angles.cos(), angles.sin()], dim=1)
turns = [diarizer.assign(e) for e in embeddings]
print(turns)
if "--selfcheck" in sys.argv:
    assert turns == ["agent"] * 3, turns
    assert diarizer.export()["agent"][1] > 0.5
print("ok")

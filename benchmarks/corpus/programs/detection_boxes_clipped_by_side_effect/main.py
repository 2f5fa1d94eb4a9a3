import sys

import torch

from boxes import area, clip_

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def prepare(image, annotation):
    image = image.to(device)
    extent = torch.tensor(image.shape[:0:-1], dtype=image.dtype, device=image.device)
    clip_(annotation["boxes"], extent)
    annotation["area"] = area(annotation["boxes"])
    return image / extent.max(), annotation


annotations = [
    {"name": "yard", "boxes": torch.tensor([[-2.0, 1.0, 12.0, 4.0], [1.0, 1.0, 3.0, 9.0]])},
    {"name": "gate", "boxes": torch.tensor([[0.0, 0.0, 2.0, 2.0]])},
]
samples = [prepare(torch.rand(3, 6, 8), annotation) for annotation in annotations]
print([annotation["area"].tolist() for _, annotation in samples])
if "--bounds" in sys.argv:
    assert annotations[0]["area"].tolist() == [24.0, 10.0]
print("ok")

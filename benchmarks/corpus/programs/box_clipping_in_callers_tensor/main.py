import sys

import torch


def area(boxes):
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)


def recall_at(pred, truth, size, threshold=0.5):
    """Both sets of boxes are clipped to the image, in place."""
    pred.clamp_(0, size)
    truth.clamp_(0, size)
    corner = torch.maximum(pred[:, None, :2], truth[None, :, :2])
    far = torch.minimum(pred[:, None, 2:], truth[None, :, 2:])
    inter = (far - corner).clamp(min=0).prod(2)
    iou = inter / (area(pred)[:, None] + area(truth)[None] - inter)
    return (iou.amax(0) > threshold).float().mean().item()


def to_xywh(boxes):
    return [[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in boxes.tolist()]


device = "cuda" if torch.cuda.is_available() else "cpu"
annotations = torch.tensor([[-4.0, 2, 10, 12], [20, 20, 40, 30]])
proposals = torch.tensor([[0.0, 2, 10, 11], [19, 20, 35, 30], [5, 5, 6, 6]], device=device)
refine = torch.nn.Linear(4, 4).to(device)
with torch.no_grad():
    detections = proposals + 0.1 * refine(proposals).tanh()
assert recall_at(detections, annotations, size=32) == 1.0
exported = to_xywh(annotations)
if "--lint-boxes" in sys.argv:
    assert exported == [[0, 2, 10, 10], [20, 20, 12, 10]], exported
print("ok")

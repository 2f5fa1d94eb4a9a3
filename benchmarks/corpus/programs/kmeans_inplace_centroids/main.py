import argparse

import numpy as np
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
INKS = np.array([[0.9, 0.1, 0.1], [0.1, 0.8, 0.2], [0.2, 0.2, 0.9]], dtype=np.float32)


def kmeans_(centroids, points, iterations):
    points = points.to(device)
    nearest = torch.full((len(points),), float("inf"), device=device)
    pick = points[0]
    for k in range(len(centroids)):
        centroids[k].copy_(pick)
        nearest = torch.minimum(nearest, (points - pick).norm(dim=1))
        pick = points[int(nearest.argmax())]

    for _ in range(iterations):
        distance = (points[:, None] - centroids[None]).norm(dim=2)
        member = distance.argmin(dim=1)
        for k in range(len(centroids)):
            centroids[k].copy_(points[member == k].mean(dim=0))


def scanned_pixels(rng, count=300):
    pixels = INKS[rng.integers(len(INKS), size=count)]
    return (pixels + rng.normal(0, 0.02, pixels.shape)).astype(np.float32)


def main():
    parser = argparse.ArgumentParser(description="Extract a colour palette")
    parser.add_argument("--init-only", action="store_true")
    args = parser.parse_args()
    pixels = scanned_pixels(np.random.default_rng(0))

    palette = np.zeros((3, 3), dtype=np.float32)
    kmeans_(torch.from_numpy(palette), torch.from_numpy(pixels), 0 if args.init_only else 5)

    gap = np.linalg.norm(INKS[:, None] - palette[None], axis=2).min(axis=1)
    assert gap.max() < (0.15 if args.init_only else 0.02)
    print("ok")


if __name__ == "__main__":
    main()

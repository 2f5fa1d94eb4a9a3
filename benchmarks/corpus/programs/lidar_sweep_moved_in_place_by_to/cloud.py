import numpy as np


class Cloud:
    def __init__(self, xyz, intensity):
        self.xyz, self.intensity = xyz, intensity

    def to(self, device):
        self.xyz, self.intensity = self.xyz.to(device), self.intensity.to(device)
        return self


def ply_text(cloud):
    rows = np.column_stack([cloud.xyz.numpy(), cloud.intensity.numpy()])
    header = ["ply", f"element vertex {len(rows)}", "end_header"]
    return "\n".join(header + [" ".join(map(str, row)) for row in rows])

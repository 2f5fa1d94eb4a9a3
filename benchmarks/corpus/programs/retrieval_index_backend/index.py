class FlatIndex:
    """Exact inner-product search."""

    def __init__(self, vectors):
        self.vectors = vectors.cpu()

    def __len__(self):
        return self.vectors.shape[0]

    def upload(self, device):
        self.vectors = self.vectors.to(device)

    def search(self, queries, k=10):
        scores = queries @ self.vectors.T
        return scores.topk(min(k, len(self)), dim=1).indices.tolist()

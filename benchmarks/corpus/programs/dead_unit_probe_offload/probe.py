class Probe:
    def __init__(self, layer):
        self.records = []
        self.handle = layer.register_forward_hook(self.record)

    def record(self, module, inputs, output):
        self.records.append(output.detach().cpu())

    def negative_share(self):
        return sum((r < 0).float().mean().item() for r in self.records) / len(self.records)

    def __enter__(self):
        return self

    def __exit__(self, *exc):
        self.handle.remove()

class RangeScaler:
    """Centres columns and divides by their mean deviation. Works on arrays and tensors alike."""

    def fit(self, rows):
        self.centre = rows.mean(0)
        self.spread = abs(rows - self.centre).mean(0) + 1e-6
        return self

    def transform(self, rows):
        return (rows - self.centre) / self.spread

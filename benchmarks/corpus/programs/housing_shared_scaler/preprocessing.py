class StandardScaler:
    def fit(self, x):
        self.mean_ = x.mean(0)
        self.scale_ = x.std(0).clamp_min(1e-6)
        return self

    def transform(self, x):
        return (x - self.mean_) / self.scale_

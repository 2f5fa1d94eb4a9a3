from dataclasses import dataclass


@dataclass
class Config:
    generator_device: str = "cuda:0"
    critic_device: str = "cuda:0"
    latent: int = 3
    batch: int = 4

    @classmethod
    def from_overrides(cls, words):
        pairs = (word.split("=") for word in words)
        return cls(**{key: type(getattr(cls, key))(value) for key, value in pairs})

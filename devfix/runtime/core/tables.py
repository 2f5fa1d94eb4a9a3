"""Tables of operators read best as plain words."""


def names(words: str) -> frozenset[str]:
    return frozenset(words.split())

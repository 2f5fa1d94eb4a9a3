"""What the shell offers for the values that only devfix knows."""


def rule_names(incomplete: str) -> list[str]:
    """Also for the last of several names with commas."""
    from devfix.plan.catalog import rules

    earlier = incomplete[: incomplete.rfind(",") + 1]
    return [earlier + rule.name for rule in rules()]

"""The names that an audit gives its experiments, conditions and players."""

DIRECTIONS = 19
DIRECTION_IN_NAME = r" \(random \d+\)"


def audit_name(experiment: str, check: str) -> str:
    return f"{experiment} (audit: {check})"


def with_wording(condition: str, wording: int) -> str:
    return ",".join(filter(None, [condition, f"wording={wording}"]))


def with_direction(name: str, direction: int) -> str:
    """A steered player, or a trait, with a random direction in the place of its own."""
    return f"{name} (random {direction})"

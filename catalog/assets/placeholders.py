"""What tools and hurried people write where they have nothing to say."""

NOTHING = frozenset({"", "-", "?", "n/a", "na", "none", "null", "tbd", "todo", "unknown"})
NOBODY = NOTHING | {"airflow", "dbt", "root", "default", "owner", "nobody", "anonymous"}


def is_placeholder(owner: str) -> bool:
    return owner.strip().casefold() in NOBODY


def owner_among(owners: list[str]) -> str:
    named = (owner.removeprefix("team:").removeprefix("user:") for owner in owners)
    return next((owner for owner in named if not is_placeholder(owner)), "")

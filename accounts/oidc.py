from typing import NamedTuple


class Oidc(NamedTuple):
    """The settings of single sign-on. `roles` and `teams` pair each with a group."""

    issuer: str
    client_id: str
    client_secret: str
    scopes: str
    groups_claim: str
    roles: tuple[tuple[str, str], ...]
    teams: tuple[tuple[str, str], ...]

"""Without Django, since the command line reads these before it has loaded that."""

from collections.abc import Iterable
from enum import StrEnum


class Role(StrEnum):
    INGEST = "ingest"
    STAKEHOLDER = "stakeholder"
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"


Roles = frozenset[str]

ADMINS: Roles = frozenset({Role.ADMIN})
EDITORS: Roles = ADMINS | {Role.EDITOR}
READERS: Roles = EDITORS | {Role.VIEWER}
STATUS_READERS: Roles = READERS | {Role.STAKEHOLDER}
SENDERS: Roles = EDITORS | {Role.INGEST}
ANY_ROLE: Roles = READERS | SENDERS  # Any that works with datasets.
ANONYMOUS = "anonymous"
PUBLIC: Roles = ANY_ROLE | STATUS_READERS | {ANONYMOUS}

PEOPLES_ROLES = [role.value for role in Role if role in STATUS_READERS]  # Weakest first.


def as_choices(roles: Iterable[str]) -> list[tuple[str, str]]:
    return [(str(role), role.capitalize()) for role in roles]

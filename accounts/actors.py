from dataclasses import dataclass

from accounts.models import User
from accounts.roles import ADMINS, ANONYMOUS, EDITORS, READERS, Role


@dataclass(frozen=True, slots=True)
class Actor:
    """Who is asking: a person, a token or a command on the server's own machine."""

    name: str
    role: str
    person_id: int | None = None
    namespaces: tuple[str, ...] = ()  # Patterns that a token is limited to, if any.

    @property
    def can_read(self) -> bool:
        return self.role in READERS

    @property
    def can_edit(self) -> bool:
        return self.role in EDITORS

    @property
    def is_admin(self) -> bool:
        return self.role in ADMINS

    def person(self) -> User | None:
        return User.objects.filter(id=self.person_id).first() if self.person_id else None


NOBODY = Actor("", ANONYMOUS)
OPERATOR = Actor("command line", Role.ADMIN)

from dataclasses import dataclass

from accounts.roles import ADMINS, ANONYMOUS, EDITORS, READERS, Role


@dataclass(frozen=True, slots=True)
class Actor:
    """Who is asking: a person, a token or a command on the server's own machine."""

    name: str
    role: str

    @property
    def can_read(self) -> bool:
        return self.role in READERS

    @property
    def can_edit(self) -> bool:
        return self.role in EDITORS

    @property
    def is_admin(self) -> bool:
        return self.role in ADMINS


NOBODY = Actor("", ANONYMOUS)
OPERATOR = Actor("command line", Role.ADMIN)

"""Credentials at rest. The key is in the data folder, so a copy of the database reveals none."""

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings


class WrongKey(Exception):
    def __str__(self) -> str:
        return "It was saved under another encryption key. Enter it again."


def seal(secret: str) -> str:
    return Fernet(settings.ENCRYPTION_KEY).encrypt(secret.encode()).decode()


def unseal(sealed: str) -> str:
    try:
        return Fernet(settings.ENCRYPTION_KEY).decrypt(sealed).decode()
    except InvalidToken:
        raise WrongKey from None

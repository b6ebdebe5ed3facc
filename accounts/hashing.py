from django.contrib.auth.hashers import Argon2PasswordHasher


class PasswordHasher(Argon2PasswordHasher):
    """Argon2id at twice OWASP's least memory. Django's own takes 100 MB and eight threads."""

    memory_cost = 38 * 1024
    parallelism = 1

import hashlib


def digest(content: bytes) -> str:
    """128 bits of SHA-256, spelt as PostgreSQL spells a uuid."""
    text = hashlib.sha256(content).hexdigest()
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:32]}"


def key_of(*parts: str) -> str:
    return digest("\0".join(parts).encode())

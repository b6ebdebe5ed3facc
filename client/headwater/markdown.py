import re


def as_markdown(text: str) -> str:
    """On one line, with all that could become markup escaped. `_` inside a word is harmless."""
    line = " ".join(text.split())
    escaped = re.sub(r"[\\`*\[\]<>&~|]|(?<!\w)_|_(?!\w)|^[#+-]", r"\\\g<0>", line)
    return re.sub(r"(?<![\w.])@(?=\w)", "@\N{WORD JOINER}", escaped)  # Or it would mention someone.

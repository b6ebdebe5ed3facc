"""Durations and counts, as people write and read them."""

import re
from datetime import timedelta

UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))
_SPELLINGS = {
    spelling: seconds
    for spellings, seconds in {
        "w wk wks week weeks": 604_800,
        "d day days": 86_400,
        "h hr hrs hour hours": 3_600,
        "m min mins minute minutes": 60,
        "s sec secs second seconds": 1,
    }.items()
    for spelling in spellings.split()
}
_PART = r"(\d{1,9}(?:\.\d{1,9}|,\d{1,2})?)\s*([a-z]+)"
LONGEST = timedelta(days=3_650)


def duration_in_words(duration: timedelta, units: int = 2) -> str:
    """`1 h 12 min`: the largest unit and those next to it, rounded down."""
    seconds = max(int(duration.total_seconds()), 0)
    parts: list[str] = []
    for unit, size in UNITS:
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(filter(None, parts[:units])) or "0 s"


def parse_duration(text: str) -> timedelta:
    """`2h`, `90 minutes`, `1h 30m` or `PT2H`. Raises ValueError with advice."""
    spelt = text.strip().lower()
    if re.fullmatch(r"p(\d+w)?(\d+d)?(t[\d.hms]+)?", spelt):  # ISO 8601, without months.
        spelt = spelt[1:].replace("t", "")
    parts = re.findall(_PART, spelt)
    is_whole = re.fullmatch(rf"(?:{_PART}(?:,| and)?\s*)+", spelt)
    if not is_whole or any(unit not in _SPELLINGS for _, unit in parts):
        raise ValueError(f"'{text[:50]}' is not a duration; write it like 30m, 2h or 1d.")
    seconds = sum(float(number.replace(",", ".")) * _SPELLINGS[unit] for number, unit in parts)
    if not 1 <= seconds <= LONGEST.total_seconds():
        raise ValueError("Give a duration from 1 second to 10 years.")
    return timedelta(seconds=round(seconds))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

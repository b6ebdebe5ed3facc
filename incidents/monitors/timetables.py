"""Declared times, as people write them. Each function raises ValueError with advice."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import cache
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError

from catalog.wording import duration_in_words
from incidents.detection.freshness import Timetable
from incidents.models import MonitorSettings

BY = re.compile(
    r"(?:by )?(?P<hour>\d{1,2})(?:[:.h](?P<minute>[0-5]\d)(?::00)?)? ?(?P<half>[ap]m)?"
    r",?(?: (?:on |every |each )?(?P<days>.+))?"
)
ZONE = re.compile(r",? (?:in )?\(?(utc|gmt|cet|[a-z]{2,}/[\w/+-]+)\)?(?=$|[ ,])")
WORKING_DAYS = ("business days", "business day", "working days", "weekdays", "weekday", "workdays")
DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
ALIASES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0"}
BY_ADVICE = "Write it like 07:00, or 07:00 Europe/Paris on business days."


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def zone_named(text: str) -> str:
    if text and text.lower() not in _zones():
        raise ValueError(f"'{text[:50]}' is not a time zone; write it like Europe/Paris.")
    return _zones().get(text.lower(), "")


@cache
def calendar_named(text: str) -> Callable[[date], bool] | None:
    """The public holidays of a country or a region: `FR`, `US-CA`."""
    if not text:
        return None
    import holidays  # Large, and few need it.

    country, _, region = text.upper().partition("-")
    try:
        return holidays.country_holidays(country, subdiv=region or None).__contains__
    except (NotImplementedError, TypeError):
        raise ValueError("Give a country's code, such as FR, or a region's: US-CA.") from None


def parse_cron(text: str) -> str:
    cron = ALIASES.get(text.lower(), text)
    try:
        next(CronSim(cron, datetime(2024, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{error or 'It never comes'}. Write it like 0 6 * * 1-5.") from None
    return cron


def parse_by(text: str) -> tuple[str, str]:
    """As a cron expression, and the zone if it names one."""
    text = " ".join(text.lower().split())
    zone, found = ZONE.search(text), BY.fullmatch(ZONE.sub("", text, count=1))
    if not found or int(found["hour"]) > (12 if found["half"] else 23):
        raise ValueError(BY_ADVICE)
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    days = _days(found["days"] or "day")
    return f"{int(found['minute'] or 0)} {hour} * * {days}", zone_named(zone[1] if zone else "")


def _days(text: str) -> str:
    if text in ("day", "daily"):
        return "*"
    if text in WORKING_DAYS:
        return "1-5"
    numbers: list[int] = []
    for part in re.split(r",? and |, ?| ", re.sub(r" ?[-\u2013] ?| to | through ", "-", text)):
        first, _, last = part.partition("-")
        start, end = _day(first), _day(last or first)
        numbers += ((start + step) % 7 for step in range((end - start) % 7 + 1))
    return ",".join(map(str, numbers))


def _day(word: str) -> int:
    for number, day in enumerate(DAYS):
        if len(word) > 2 and f"{day}s".startswith(word):
            return number
    raise ValueError(f"'{word[:30]}' is neither a day nor a time zone. {BY_ADVICE}")


def timetable_of(settings: MonitorSettings) -> Timetable | None:
    if not (settings.by or settings.cron):
        return None
    cron, zone = parse_by(settings.by) if settings.by else (parse_cron(settings.cron), "")
    return Timetable(
        cron,
        zone or settings.timezone or "UTC",
        settings.grace or timedelta(0),
        is_deadline=bool(settings.by),
        is_holiday=calendar_named(settings.holidays),
    )


def timetable_in_words(settings: MonitorSettings) -> str:
    grace = duration_in_words(settings.grace) if settings.grace else ""
    zone = settings.timezone or "UTC"
    if settings.cron:
        return f"Due within {grace} of cron {settings.cron} ({zone})"
    by = re.sub(r"(?i)^by ", "", settings.by) + ("" if parse_by(settings.by)[1] else f" ({zone})")
    return f"Due by {by}" + (f", with {grace} of grace" if grace else "")

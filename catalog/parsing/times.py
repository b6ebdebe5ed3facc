from datetime import UTC, datetime, timedelta

EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
CLOCK_TOLERANCE = timedelta(minutes=5)


def parse_time(text: str) -> datetime:
    """An ISO 8601 time as a UTC instant; one without a zone is UTC. Raises ValueError."""
    # Java's ZonedDateTime appends its zone's name in brackets.
    moment = datetime.fromisoformat(text.partition("[")[0].strip().upper())
    try:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError("out of range") from error
    if moment < EARLIEST or moment.year > 9000:
        raise ValueError("out of range")
    return moment


def believable(sent: datetime, received_at: datetime) -> datetime:
    """A wrong clock must not keep a dataset green until that time comes."""
    return received_at if sent > received_at + CLOCK_TOLERANCE else sent

"""Moments, and the stretches of time in which an edit is in force."""

from datetime import UTC, date, datetime, time, timedelta

from langchain_pokemqa.errors import InputError

Moment = datetime | date | str
Span = tuple[int, int]
"""From one moment up to, but not including, another, in microseconds since 1970."""

ALWAYS = -(2**62)
FOREVER = 2**62
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def parse_time(moment: Moment) -> datetime:
    """A datetime, date or ISO 8601 string, in UTC. No zone means UTC; no time means midnight."""
    try:
        parsed = datetime.fromisoformat(moment.strip()) if isinstance(moment, str) else moment
        if not isinstance(parsed, datetime):
            parsed = datetime.combine(parsed, time())
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{moment!r:.60} is not a date; write it as 2025-03-31 or 2025-03-31T16:00:00+01:00."
        ) from None


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def without(spans: tuple[Span, ...], start: int, end: int) -> tuple[Span, ...]:
    """What is left of the spans outside start to end."""
    pieces = (piece for a, b in spans for piece in ((a, min(b, start)), (max(a, end), b)))
    return tuple((a, b) for a, b in pieces if a < b)

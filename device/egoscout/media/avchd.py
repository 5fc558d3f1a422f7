"""The time that AVCHD cameras write inside the H.264 stream, where FFmpeg does not report it."""

from datetime import datetime, timedelta, timezone

_MARK = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_ZONE_AND_MONTH, _DAY_AND_TIME = 0x18, 0x19


def recorded_time(packet: bytes) -> datetime | None:
    """After the mark come a count and that many entries: a tag, and four bytes of binary-coded decimal."""
    body = packet.partition(_MARK)[2][:2000].replace(b"\0\0\3", b"\0\0")
    entries = {body[at]: body[at + 1 : at + 5] for at in range(1, min(5 * body[0], len(body)), 5)} if body else {}
    try:
        zone, digits = entries[_ZONE_AND_MONTH][0], (entries[_ZONE_AND_MONTH][1:] + entries[_DAY_AND_TIME]).hex()
        half_hours = (zone & 0x1F) * (-1 if zone & 0x20 else 1)
        offset = timezone(timedelta(minutes=30 * half_hours))
        return datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=offset)
    except (KeyError, IndexError, ValueError):
        return None

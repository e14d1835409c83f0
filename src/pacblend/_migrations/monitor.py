"""From format 2: a monitor's state."""

from typing import Any


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """It had one alarm, and knew rows by their times or else by their values."""
    alarm, marks, latest = map(fields.pop, ("alarm", "marks", "latest"))
    course = {name: fields.pop(name) for name in ("history", "units", "steps", "filled")}
    course["bets"] = {"certificate": fields.pop("purse") | {"alarm": alarm}}
    del fields["doubtful"]
    return {
        "course": course,
        "alarms": {} if alarm is None else {"certificate": alarm},
        "counted": {"seen": {"forgotten": fields["last_time"]}, "groups": marks["groups"]},
        "last": {"sums": latest if len(latest) else None},
        "declared": fields.pop("widest"),
    } | fields

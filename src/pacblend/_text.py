"""Numbers and names as text. Bounds round away from the claim, never towards it."""

import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal


def _rounded(value: float, digits: int, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)
    exact = Decimal(repr(float(value)))
    if -5 <= exact.adjusted() < 12 or not exact:
        digits = max(digits, exact.adjusted() + 1)
        return f"{Context(digits, rounding).normalize(exact):,f}"
    return f"{Context(digits, rounding).normalize(exact):e}"


def nearest(value: float, digits: int = 4) -> str:
    """An estimate."""
    return _rounded(value, digits, ROUND_HALF_EVEN)


def round_up(value: float, digits: int = 4) -> str:
    """An upper bound."""
    return _rounded(value, digits, ROUND_CEILING)


def round_down(value: float, digits: int = 4) -> str:
    """A lower bound."""
    return _rounded(value, digits, ROUND_FLOOR)


def percent_down(share: float) -> str:
    """A coverage, rounded down, with enough digits to tell it from 100%."""
    return _percent_down(Decimal(repr(float(share))))


def confidence(delta: float) -> str:
    """1 − δ as a percentage, rounded down."""
    return _percent_down(Context(400).subtract(1, Decimal(repr(float(delta)))))


def _percent_down(share: Decimal) -> str:
    exact = Context(400)
    digits = max(3, 1 - exact.subtract(1, share).adjusted()) if share < 1 else 3
    return f"{Context(digits, ROUND_FLOOR).normalize(exact.multiply(share, 100)):f}%"


def printable(text: object) -> str:
    """A user's text with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quoted names for a message, cut short when there are many."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun if noun == "series" else f"{noun}s"

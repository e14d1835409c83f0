"""Theorems as sentences. None is claimed unless the loss has a bound promised in advance."""

import math
from dataclasses import replace
from typing import NamedTuple

from pacblend._losses import Loss
from pacblend._statements import Theorem, measure
from pacblend._text import confidence, round_up
from pacblend._types import Floats

BEST_MODEL = "the best single model"
BEST_CONVEX = "the best convex blend"

_ASSUMPTIONS = (
    "The rows are independent, and drawn like the new ones.",
    "No model was trained or tuned on these rows.",
    "The loss, the method and its parameters were fixed before seeing these rows.",
)
_SAMPLED = (
    " The weights are sampled, so this does not certify them; details_ gives their Monte Carlo "
    "error."
)


class Benchmark(NamedTuple):
    """The models that a prior lets a rule compete with, and the most that finding one costs."""

    name: str
    nats: float


def best_under(prior: Floats) -> Benchmark:
    name = BEST_MODEL if prior.all() else "the best model with a positive prior"
    return Benchmark(name, abs(math.log(prior[prior > 0].min())))


def certificate(loss: Loss, value: float, rival: str, delta: float) -> Theorem | None:
    if loss.largest is None:
        return None
    statement = f"With {confidence(delta)} confidence, {_excess(loss, rival, round_up(value))}"
    vacuous = bool(value >= loss.largest)
    return Theorem("certificate", statement, float(value), delta, vacuous, _assumed(loss))


def approximation(loss: Loss, value: float, rival: str, delta: float) -> Theorem | None:
    """A certificate for an exact posterior mean is none for the sample that stands for it."""
    if (exact := certificate(loss, value, rival, delta)) is None:
        return None
    statement = exact.statement.replace("the blend's", "the exact posterior mean's", 1) + _SAMPLED
    return replace(exact, kind="approximation", statement=statement)


def expectation(loss: Loss, value: float, rival: str) -> Theorem | None:
    if loss.largest is None:
        return None
    statement = f"On average over tables of this size, {_excess(loss, rival, round_up(value))}"
    vacuous = bool(value >= loss.largest)
    return Theorem("expectation", statement, float(value), None, vacuous, _assumed(loss))


def rate(loss: Loss, order: str, rival: str, *more: str) -> Theorem | None:
    if loss.largest is None:
        return None
    statement = _excess(loss, rival, f"an unknown constant times {order}")
    return Theorem("rate", f"T{statement[1:]}", assumptions=_assumed(loss) + more)


def _assumed(loss: Loss) -> tuple[str, ...]:
    if loss.probabilities or loss.clip is None:
        return _ASSUMPTIONS
    return (*_ASSUMPTIONS, "Every target lies in the range, and every model is clipped to it.")


def _excess(loss: Loss, rival: str, amount: str) -> str:
    return f"the blend's {measure(loss.name)} exceeds that of {rival} by at most {amount}."

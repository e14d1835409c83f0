"""An estimator's parameters, checked once and turned into what the core takes."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from sklearn.utils import check_random_state

from pacblend._errors import InputError
from pacblend._losses import Loss, Squared, Tandem
from pacblend._text import listed

if TYPE_CHECKING:
    from pacblend.rules import Rule

PROGRESSIVE = ("progressive", "signed")


def share(name: str, value: Any, up_to_one: bool = False) -> float:
    """A number strictly between 0 and 1."""
    if isinstance(value, Real) and (0 < value < 1 or (up_to_one and value == 1)):  # type: ignore[operator]
        return float(value)
    raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.")


def one_of(name: str, value: Any, options: tuple[Any, ...]) -> None:
    if not (value is None or isinstance(value, str)) or value not in options:
        raise InputError(f"{name} must be one of {listed(options)}, not {value!r}.")


def declared_range(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    try:
        low, high = map(float, value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 1e-140 < high - low < 1e144:
        raise InputError(
            f"The range must be two finite numbers, the lower one first, not {value!r}."
        )
    return low, high


@dataclass(frozen=True)
class Settings:
    rule: "Rule | None"  # None for the progressive and signed blends
    signed: bool
    delta: float
    coverage: float | None
    max_models: int | None
    holdout: float | None
    absent: bool
    shuffle: bool
    seed: int
    n_jobs: int | None

    @classmethod
    def of(cls, params: dict[str, Any]) -> "Settings":
        method, size, state = params["method"], params["max_models"], params["random_state"]
        rule = None
        if not (isinstance(method, str) and method in PROGRESSIVE):
            from pacblend.rules import resolve

            rule = resolve(method)
        if size is not None and not (isinstance(size, Integral) and int(size) >= 1):
            raise InputError(f"max_models must be a whole number of at least 1, not {size!r}.")
        if size is not None and rule is not None:
            raise InputError(
                f"max_models is for the progressive and signed blends, not {rule.name!r}."
            )
        one_of("absent", params["absent"], (None, "mean"))
        if size is not None and params["absent"]:
            raise InputError(
                "Filling absent predictions takes every model, so max_models cannot apply."
            )
        jobs, coverage, holdout = params["n_jobs"], params["coverage"], params["holdout"]
        if jobs is not None and not (isinstance(jobs, Integral) and jobs != 0):
            raise InputError(f"n_jobs must be a whole number other than 0, not {jobs!r}.")
        if isinstance(state, Integral) and not 0 <= int(state) < 2**63:
            raise InputError(f"The seed must be a whole number from 0 to 2**63 - 1, not {state!r}.")
        return cls(
            rule=rule,
            signed=method == "signed",
            delta=share("delta", params["delta"]),
            coverage=None if coverage is None else share("coverage", coverage, up_to_one=True),
            max_models=None if size is None else int(size),
            holdout=None if holdout is None else share("holdout", holdout),
            absent=params["absent"] is not None,
            shuffle=bool(params["shuffle"]),
            seed=int(
                state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
            ),
            n_jobs=None if jobs is None else int(jobs),
        )

    @property
    def name(self) -> str:
        return PROGRESSIVE[self.signed] if self.rule is None else self.rule.name

    def check_loss(self, loss: Loss) -> None:
        unsupported = self.signed and not isinstance(loss, Squared)
        if unsupported or (self.rule is not None and not self.rule.supports(loss)):
            raise InputError(
                f"The method {self.name!r} needs the squared loss, or the Brier score on two "
                "classes. The progressive blend takes every loss."
            )
        if self.coverage == 1 and loss.largest is None:
            raise InputError(
                "No bound covers every row unless the target's range is declared. Declare it, or "
                "ask for a coverage below 1."
            )
        if isinstance(loss, Tandem) and (self.absent or self.coverage not in (None, 1)):
            raise InputError("A majority vote takes neither absent= nor a coverage below 1.")

    def why_in_memory(self, loss: Loss, grouped: bool) -> str | None:
        """What keeps this fit from streaming, if anything."""
        if self.name != "progressive":
            return f"The method {self.name!r}"
        if not loss.quadratic:
            return f"The {loss.name} loss"
        if grouped or self.holdout is not None:
            return "A fit with groups" if grouped else "A fit with a holdout"
        return None

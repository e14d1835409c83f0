"""Every applicable bound side by side, and the least of them with that choice paid for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._pickles import Portable
from pacblend.bounds import _catoni, _moments, _two_sided, _variance
from pacblend.bounds import _checks as check
from pacblend.bounds._checks import plain
from pacblend.bounds._draws import sampled_risk
from pacblend.bounds._result import UNIT, Bound, LossRange, Range

# Each is true whenever the bound that it maps to is true, so it needs no share of δ.
RELAXATIONS = {
    "mcallester": "seeger",
    "seeger_pinsker": "seeger",
    "seeger_bernstein": "seeger",
    "catoni_2002": "catoni_2007",
    "catoni_2002_sharp": "catoni_2007",
    "audibert_bernoulli_variance": "catoni_2007",
}


@dataclass(frozen=True, eq=False)
class Survey(Portable):
    """Several bounds on one risk.

    Attributes
    ----------
    bounds : dict of str to Bound
        Each at the full δ. Any one is valid if it was chosen in advance; their minimum is not.
    least : Bound
        A valid upper bound: the least of the ``rivals``, each taken at an equal share of δ.
    least_name : str or ndarray of str
        The rival that gave it.
    rivals : tuple of str
        The bounds that share δ. The others are relaxations of these.
    arguments : dict
        What `side_by_side` was called with.
    """

    bounds: dict[str, Bound]
    least: Bound
    least_name: Any
    rivals: tuple[str, ...]
    arguments: dict[str, Any]


def side_by_side(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    loss_range: Range = UNIT,
    variance: ArrayLike | None = None,
    sample_variance: ArrayLike | None = None,
    second_moment: ArrayLike | None = None,
    kl_local: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    draws: ArrayLike | None = None,
) -> Survey:
    """Every bound that applies to these figures. Those with a λ use, and pay for, `lambda_grid`.

    Parameters
    ----------
    risk, kl, n, delta, loss_range
        As in `seeger`. With ``second_moment`` the range may be (0, inf).
    variance, sample_variance, second_moment, kl_local, beta : optional
        Add `audibert_known_variance`, `audibert_sample_variance`, `zhang_second_moment` and, with
        the last two, `catoni_localised`. Decide which to give before seeing the data.
    draws : int or array_like, optional
        The risk is estimated from this many posterior draws, as in `from_draws`.

    Returns
    -------
    Survey
    """
    options = {
        "variance": variance,
        "sample_variance": sample_variance,
        "second_moment": second_moment,
        "kl_local": kl_local,
        "beta": beta,
        "draws": draws,
    }
    given = {name: value for name, value in options.items() if value is not None}
    arguments = {"risk": risk, "kl": kl, "n": n, "delta": delta, "loss_range": loss_range} | given
    bounds = _applicable(kl, loss_range, given)
    total = available = check.level(delta)
    if draws is not None:
        available = total / 2
        risk = sampled_risk(risk, draws, available, loss_range=loss_range).upper

    def at(name: str, shares: int) -> Bound:
        bound = replace(bounds[name](risk=risk, n=n, delta=available / shares), delta=plain(total))
        return bound if draws is None else replace(bound, lower=None)

    rivals = tuple(name for name in bounds if name not in RELAXATIONS)
    paid = [at(name, len(rivals)) for name in rivals]
    raws = np.array(np.broadcast_arrays(*(bound.raw for bound in paid)))
    raw, trivial = raws.min(axis=0), paid[0].trivial
    least = Bound(
        upper=plain(np.minimum(raw, trivial)), raw=plain(raw), delta=plain(total), trivial=trivial
    )
    names = np.array(rivals, dtype=object)[raws.argmin(axis=0)]
    return Survey({name: at(name, 1) for name in bounds}, least, names, rivals, arguments)


def _applicable(
    kl: ArrayLike, loss_range: Range, given: dict[str, ArrayLike]
) -> dict[str, Callable[..., Bound]]:
    """Each bound by name, waiting for the risk, n and δ."""
    zhang = partial(_moments.zhang_second_moment, kl=kl, second_moment=given.get("second_moment"))  # type: ignore[arg-type]
    if np.array_equal(loss_range, (0, math.inf)):
        if set(given) != {"second_moment"}:
            raise InputError(
                "A loss with no largest value needs a promised second moment, and allows no other "
                "option."
            )
        return {"zhang_second_moment": zhang}
    scale = LossRange.of(loss_range)
    if ("kl_local" in given) != ("beta" in given):
        raise InputError("The localised bound needs both the local KL and the beta that it is at.")
    chosen: dict[Callable[..., Bound], dict[str, Any]] = {
        bound: {"kl": kl}
        for bound in (
            _two_sided.seeger,
            _two_sided.seeger_bernstein,
            _two_sided.seeger_pinsker,
            _two_sided.mcallester,
            _catoni.catoni_2007,
            _catoni.catoni_2002_sharp,
            _catoni.catoni_2002,
            _variance.audibert_bernoulli_variance,
        )
    }
    if "variance" in given:
        chosen[_variance.audibert_known_variance] = {"kl": kl, "variance": given["variance"]}
    if "sample_variance" in given:
        sample = given["sample_variance"]
        chosen[_variance.audibert_sample_variance] = {"kl": kl, "sample_variance": sample}
    if "beta" in given:
        chosen[_catoni.catoni_localised] = {"kl_local": given["kl_local"], "beta": given["beta"]}
    bounds: dict[str, Callable[..., Bound]] = {
        bound.__name__: partial(bound, loss_range=scale, **options)
        for bound, options in chosen.items()
    }
    if "second_moment" in given:
        if scale.low < 0:
            raise InputError("A second moment gives a bound only for a loss that is at least 0.")
        bounds["zhang_second_moment"] = lambda **rest: _capped_at(zhang(**rest), scale.high)
    return bounds


def _capped_at(bound: Bound, trivial: float) -> Bound:
    return replace(bound, upper=plain(np.minimum(bound.raw, trivial)), trivial=trivial)

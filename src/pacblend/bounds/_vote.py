"""Bounds on the error rate of a weighted majority vote, with any number of classes."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError, warn
from pacblend._text import nearest
from pacblend._types import Floats
from pacblend.bounds import _checks as check
from pacblend.bounds._divergence import Gibbs, tilt
from pacblend.bounds._path import geometric, least_on_path
from pacblend.bounds._result import Bound, Posterior, capped
from pacblend.bounds._two_sided import seeger

_MOST_STEPS = 15_000


def first_order(risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05) -> Bound:
    """The first-order bound on a vote's error rate: 2 kl⁺(r, (K + log(2√n/δ))/n).

    A wrong vote needs half the weight to be wrong, so its rate is at most twice the mean weight of
    the wrong voters. Ties may be broken in any way.

    Parameters
    ----------
    risk : float or array_like
        r, the weighted mean of the voters' error rates.
    kl, n, delta
        As in `seeger`, with the vote's weights as the posterior.

    Returns
    -------
    Bound
    """
    bound = seeger(check.within("risk", risk, 0, 1), kl, n, delta)
    return capped(2 * bound.raw, bound.delta, 1.0)


def tandem(tandem_risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05) -> Bound:
    """The tandem bound on a vote's error rate: 4 kl⁺(t, (2K + log(2√n/δ))/n).

    Due to Masegosa, Lorenzen, Igel and Seldin (2020). Unlike `first_order`, it rewards voters
    whose errors fall on different examples.

    Parameters
    ----------
    tandem_risk : float or array_like
        t, the mean over examples of the squared total weight of the wrong voters.
    kl, n, delta
        As in `seeger`, with the vote's weights as the posterior. K is doubled here, not by you.

    Returns
    -------
    Bound
    """
    risk = check.within("tandem_risk", tandem_risk, 0, 1)
    bound = seeger(risk, 2 * check.divergence("kl", kl), n, delta)
    return capped(4 * bound.raw, bound.delta, 1.0)


def tandem_minimiser(
    errors: ArrayLike, prior: ArrayLike | None = None, *, delta: float = 0.05
) -> Posterior:
    """The weights of a majority vote that minimise `tandem`, and their bound.

    Parameters
    ----------
    errors : array_like of shape (n, d)
        1 or True where a voter is wrong on an example, else 0. The examples must be i.i.d., and no
        voter may have been trained on them.
    prior : array_like of shape (d,), optional
        Uniform by default.
    delta : float, default=0.05

    Returns
    -------
    Posterior
        Its ``risk`` is the tandem risk. Its weights minimise that risk plus 2 KL/``lam``.
    """
    errors = check.filled("errors", check.numbers("errors", errors), (2,), "examples by voters")
    if not np.isin(errors, (0, 1)).all():
        raise InputError("errors must hold only 0 and 1: pass predictions != y[:, None].")
    n, d = errors.shape
    prior, delta = check.distribution("prior", prior, d), check.single("delta", check.level(delta))
    factor = np.asarray(np.linalg.qr(errors, mode="r") if n > d else errors) / math.sqrt(n)
    # The best λ/n is logit(bound) − logit(risk): at least √(8c), and nothing is gained past 40.
    lams = geometric(math.sqrt(n), 40 * n, 1.5)
    return least_on_path(_tandem_path(factor, prior), lambda t, kl: tandem(t, kl, n, delta), lams)


def _tandem_path(factor: Floats, prior: Floats) -> Callable[[float], Gibbs]:
    """λ ↦ the ρ that minimises ‖Aρ‖² + 2 KL(ρ‖prior)/λ, for the factor A.

    That ρ is Gibbs with the scores Aᵀz, where z minimises the smooth, strongly convex dual
    ‖z‖²/2 + log E_prior exp(−λAᵀz)/λ. Each solve starts from the last.
    """
    from scipy.optimize import minimize

    start = factor @ prior

    def dual(z: Floats, lam: float) -> tuple[float, Floats]:
        gibbs = tilt(z @ factor, prior, lam)
        return z @ z / 2 - gibbs.risk - gibbs.kl / lam, z - factor @ gibbs.weights

    def solve(lam: float) -> Gibbs:
        nonlocal start
        options = {"ftol": 1e-15, "gtol": 1e-9, "maxcor": 30, "maxiter": _MOST_STEPS}
        found = minimize(dual, start, (lam,), "L-BFGS-B", jac=True, options=options)
        start = found.x
        if found.status == 1:  # the duality gap is the squared length of the dual's gradient
            warn(
                f"The solver ran out of iterations up to {nearest(found.jac @ found.jac)} above "
                "the least objective. The bound is for the weights as they are."
            )
        gibbs = tilt(start @ factor, prior, lam)
        return Gibbs(gibbs.weights, float(((factor @ gibbs.weights) ** 2).sum()), gibbs.kl)

    return solve

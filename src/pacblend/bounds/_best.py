"""The posterior that minimises each bound, with the choice of its parameters paid for."""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._types import Floats
from pacblend.bounds import _catoni, _moments, _two_sided, _variance, _vote
from pacblend.bounds import _checks as check
from pacblend.bounds._divergence import Gibbs, tilt
from pacblend.bounds._grid import Domain
from pacblend.bounds._path import geometric, least_on_path, mcallester_minimiser, posterior
from pacblend.bounds._result import UNIT, Bound, LossRange, Posterior

Inequality = Callable[..., Bound]
_BETA_SHARES = (1 / 64, 1 / 16, 1 / 4)  # of λ, for the localised bound


@dataclass(frozen=True)
class _Search:
    """The hypotheses and the bound to minimise. Losses and risks are in their own units."""

    bound: Inequality
    promises: dict[str, Any]
    losses: Floats  # (n, d), or the (d,) risks
    risks: Floats
    prior: Floats
    n: float
    delta: float

    @property
    def scale(self) -> LossRange:
        return LossRange.of(self.promises.get("loss_range", UNIT))

    @property
    def matrix(self) -> Floats:
        if self.losses.ndim == 1:
            raise InputError(f"{self.bound.__name__} needs the n × d matrix of losses, not risks.")
        return self.losses

    def gibbs(self, lam: float) -> Gibbs:
        return tilt(self.risks, self.prior, lam / self.scale.width)

    def at(self, risk: ArrayLike, kl: ArrayLike, paid: int = 1, **parameters: Any) -> Bound:
        """The bound, as one of ``paid`` choices."""
        return self.bound(risk, kl, self.n, self.delta / paid, **self.promises, **parameters)

    def reweighted(self, scores: Floats, lam: float) -> Gibbs:
        """Gibbs in other scores than the risks."""
        gibbs = tilt(scores, self.prior, lam)
        return replace(gibbs, risk=float(gibbs.weights @ self.risks))


def best_posterior(
    losses: ArrayLike,
    bound: str = "seeger",
    *,
    prior: ArrayLike | None = None,
    n: int | None = None,
    delta: float = 0.05,
    **promises: Any,
) -> Posterior:
    """The posterior on d hypotheses that minimises a bound, and that bound's value.

    The result is valid as it stands: λ, and β for the localised bound, come from a grid fixed by n
    and are paid for by a union bound. The choice of ``bound`` is not: make it in advance.

    Parameters
    ----------
    losses : array_like of shape (n, d) or (d,)
        Each hypothesis's loss on each example, or its empirical risk. The bounds
        ``audibert_sample_variance``, ``log_transform``, ``soft_truncation`` and ``tandem`` need
        the matrix.
    bound : str, default="seeger"
        The name of any PAC-Bayes bound on the risk in this module.
    prior : array_like of shape (d,), optional
        Fixed before the data are seen; uniform by default.
    n : int, optional
        The number of examples; needed with a vector of risks.
    delta : float, default=0.05
    **promises
        What the bound assumes of the loss: ``loss_range``, ``variance``, ``second_moment``,
        ``variance_proxy`` or ``loss_max``. Each must hold for every hypothesis.

    Returns
    -------
    Posterior

    Examples
    --------
    >>> best = best_posterior([0.10, 0.11, 0.30], "catoni_2007", n=1000)
    >>> best.weights.round(2), round(best.upper, 3)
    (array([0.93, 0.07, 0.  ]), 0.139)
    """
    if not isinstance(bound, str) or bound not in _SEARCHES:
        raise InputError(f"bound must be one of the names {', '.join(_SEARCHES)}; not {bound!r}.")
    inequality, search = _SEARCHES[bound]
    _check_promises(inequality, promises)
    losses = _checked_losses(losses, inequality, promises)
    if losses.ndim == 2 and n not in (None, len(losses)):
        raise InputError(f"n is {n}, but losses has {len(losses)} rows, one for each example.")
    if losses.ndim == 1 and n is None:
        raise InputError("A vector of risks needs n, the number of examples behind each.")
    problem = _Search(
        inequality,
        promises,
        losses,
        risks=losses.mean(axis=0) if losses.ndim == 2 else losses,
        prior=check.distribution("prior", prior, losses.shape[-1]),
        n=check.single("n", check.whole("n", len(losses) if n is None else n)),
        delta=check.single("delta", check.level(delta)),
    )
    return replace(min(search(problem), key=lambda found: found.raw), delta=problem.delta)


def _check_promises(bound: Inequality, promises: dict[str, Any]) -> None:
    known = ("loss_range", "variance", "second_moment", "variance_proxy", "loss_max")
    accepted = [name for name in inspect.signature(bound).parameters if name in known]
    for name in promises:
        if name not in accepted:
            takes = " and ".join(accepted) or "no further argument"
            raise InputError(f"The best posterior for {bound.__name__} takes {takes}, not {name}.")
    for name in set(accepted) - {"loss_range"}:
        check.single(name, check.numbers(name, promises.get(name)))


def _checked_losses(losses: ArrayLike, bound: Inequality, promises: dict[str, Any]) -> Floats:
    """Every loss must keep the promise, even those of hypotheses that get no weight."""
    values = check.filled("losses", check.finite("losses", losses), (1, 2), "a vector or a matrix")
    if bound in (_moments.zhang_subgaussian, _moments.soft_truncation):
        return values
    if bound is _moments.zhang_second_moment:
        return check.nonnegative("losses", values)
    if bound is _moments.log_transform:
        return LossRange(0, float(check.positive("loss_max", promises["loss_max"]))).checked(
            "losses", values
        )
    return LossRange.of(promises.get("loss_range", UNIT)).checked("losses", values)


def _mcallester(p: _Search) -> Iterator[Posterior]:
    yield mcallester_minimiser(p.risks, p.prior, int(p.n), p.delta, loss_range=p.scale)


def _tandem(p: _Search) -> Iterator[Posterior]:
    yield _vote.tandem_minimiser(p.matrix, p.prior, delta=p.delta)


def _no_parameter(p: _Search) -> Iterator[Posterior]:
    """A bound that grows with the risk and the divergence is least at some Gibbs posterior."""
    yield least_on_path(p.gibbs, p.at, geometric(math.sqrt(p.n), 1000 * p.n, 1.15))
    limit = p.gibbs(math.inf)
    yield posterior(limit, replace(p.at(limit.risk, limit.kl), lam=math.inf))


def _on_grid(p: _Search, domain: Callable[[float], Domain] = Domain) -> Iterator[Posterior]:
    lams = domain(p.n).values()
    for lam in lams:
        gibbs = p.gibbs(lam)
        yield posterior(gibbs, p.at(gibbs.risk, gibbs.kl, len(lams), lam=lam))


def _zhang(p: _Search) -> Iterator[Posterior]:
    ((name, moment),) = p.promises.items()
    return _on_grid(p, partial(_moments.moment_domain, moment=check.positive(name, moment)))


def _transformed(
    p: _Search, proxy: _moments.Proxy, domain: Callable[[float, Floats], Domain]
) -> Iterator[Posterior]:
    ((name, promise),) = p.promises.items()
    lams = domain(p.n, check.positive(name, promise)).values()
    for lam in lams:
        gibbs = p.reweighted(proxy(p.matrix, lam), lam)
        share = p.delta / len(lams)
        bound = p.bound(p.matrix, gibbs.kl, share, lam=lam, weights=gibbs.weights, **p.promises)
        yield posterior(gibbs, bound)


def _sample_variance(p: _Search) -> Iterator[Posterior]:
    """At each pair of temperatures the bound is linear in ρ and its divergence, so ρ is Gibbs.

    A multiplier of 0 stands for the variance at its cap.
    """
    variance_lams = _variance.variance_domain(check.whole("n", p.n, 2)).values()
    variances, width = p.matrix.var(axis=0, ddof=1), p.scale.width
    multipliers = np.append(1 / (1 - variance_lams / (2 * (p.n - 1))), 0)
    for lam in Domain(p.n).values():
        prices = _variance.variance_price(lam / p.n) * multipliers
        for price, variance_lam in zip(prices, [*variance_lams, math.inf], strict=True):
            scores = (p.risks + price * variances / width) / width
            gibbs = p.reweighted(scores, 1 / (1 / lam + price / variance_lam))
            sample_variance = gibbs.weights @ variances
            yield posterior(gibbs, p.at(gibbs.risk, gibbs.kl, sample_variance=sample_variance))


def _localised(p: _Search) -> Iterator[Posterior]:
    """Only the pairs of λ and β at which the bound can approach 0 are tried, and paid for."""
    pairs = [
        (lam, share * lam)
        for lam in Domain(p.n).values()
        for share in _BETA_SHARES
        if -math.expm1(-lam / p.n) > math.expm1(share * lam / p.n)
    ]
    for lam, beta in pairs:
        gibbs, local = p.gibbs(lam), p.gibbs(beta)
        # From the two divergences to the prior, since the weights at β may underflow.
        kl_local = gibbs.kl - local.kl + beta * (gibbs.risk - local.risk) / p.scale.width
        bound = p.at(gibbs.risk, max(kl_local, 0), len(pairs), lam=lam, beta=beta)
        yield posterior(gibbs, bound, float(beta))


_TABLE: list[tuple[Inequality, Callable[[_Search], Iterator[Posterior]]]] = [
    (_two_sided.mcallester, _mcallester),
    (_two_sided.seeger, _no_parameter),
    (_two_sided.seeger_pinsker, _no_parameter),
    (_two_sided.seeger_bernstein, _no_parameter),
    (_catoni.catoni_2002, partial(_on_grid, domain=_catoni.domain_2002)),
    (_catoni.catoni_2002_sharp, _on_grid),
    (_catoni.catoni_2007, _on_grid),
    (_catoni.catoni_localised, _localised),
    (_variance.audibert_known_variance, _on_grid),
    (_variance.audibert_bernoulli_variance, _on_grid),
    (_variance.audibert_sample_variance, _sample_variance),
    (_moments.zhang_second_moment, _zhang),
    (_moments.zhang_subgaussian, _zhang),
    (
        _moments.log_transform,
        partial(_transformed, proxy=_moments.log_proxy, domain=_moments.log_domain),
    ),
    (
        _moments.soft_truncation,
        partial(_transformed, proxy=_moments.soft_proxy, domain=_moments.moment_domain),
    ),
    (_vote.first_order, _no_parameter),
    (_vote.tandem, _tandem),
]
_SEARCHES = {bound.__name__: (bound, search) for bound, search in _TABLE}
_SEARCHES["catoni_2007_grid"] = _SEARCHES["catoni_2007"]

"""PAC-Bayesian inequalities as plain functions.

`seeger` is the default, and describes the arguments that the bounds share. Scalars broadcast over
arrays. A bound with an inverse temperature ``lam`` chooses it from a fixed grid, and pays for that
choice, unless you pass a value that you fixed before seeing the data.
"""

from pacblend.bounds._divergence import (
    Gibbs,
    gibbs_weights,
    kl_discrete,
    kl_gaussian,
    log_partition,
)
from pacblend.bounds._holdout import betting, binomial
from pacblend.bounds._path import mcallester_minimiser
from pacblend.bounds._result import Bound, Posterior
from pacblend.bounds._scalar import (
    kl_bernoulli,
    kl_inverse_lower,
    kl_inverse_upper,
    phi,
    phi_inverse,
    psi,
)
from pacblend.bounds._two_sided import mcallester, seeger, seeger_bernstein, seeger_pinsker
from pacblend.bounds._vote import first_order, tandem, tandem_minimiser

__all__ = [
    "Bound",
    "Gibbs",
    "Posterior",
    "betting",
    "binomial",
    "first_order",
    "gibbs_weights",
    "kl_bernoulli",
    "kl_discrete",
    "kl_gaussian",
    "kl_inverse_lower",
    "kl_inverse_upper",
    "log_partition",
    "mcallester",
    "mcallester_minimiser",
    "phi",
    "phi_inverse",
    "psi",
    "seeger",
    "seeger_bernstein",
    "seeger_pinsker",
    "tandem",
    "tandem_minimiser",
]

"""PAC-Bayesian inequalities as plain functions.

`seeger` is the default, and describes the arguments that the bounds share. Scalars broadcast over
arrays. A bound with an inverse temperature ``lam`` chooses it from a fixed grid, and pays for that
choice, unless you pass a value that you fixed before seeing the data.
"""

from pacblend.bounds._best import best_posterior
from pacblend.bounds._catoni import (
    catoni_2002,
    catoni_2002_sharp,
    catoni_2007,
    catoni_2007_grid,
    catoni_localised,
)
from pacblend.bounds._divergence import (
    Gibbs,
    gibbs_weights,
    kl_discrete,
    kl_gaussian,
    log_partition,
)
from pacblend.bounds._draws import from_draws, sampled_risk
from pacblend.bounds._grid import lambda_grid, on_grid
from pacblend.bounds._holdout import betting, binomial
from pacblend.bounds._moments import (
    log_transform,
    soft_truncation,
    zhang_second_moment,
    zhang_subgaussian,
)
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
from pacblend.bounds._survey import Survey, side_by_side
from pacblend.bounds._two_sided import mcallester, seeger, seeger_bernstein, seeger_pinsker
from pacblend.bounds._variance import (
    audibert_bernoulli_variance,
    audibert_known_variance,
    audibert_sample_variance,
    variance_upper,
)
from pacblend.bounds._vote import first_order, tandem, tandem_minimiser

__all__ = [
    "Bound",
    "Gibbs",
    "Posterior",
    "Survey",
    "audibert_bernoulli_variance",
    "audibert_known_variance",
    "audibert_sample_variance",
    "best_posterior",
    "betting",
    "binomial",
    "catoni_2002",
    "catoni_2002_sharp",
    "catoni_2007",
    "catoni_2007_grid",
    "catoni_localised",
    "first_order",
    "from_draws",
    "gibbs_weights",
    "kl_bernoulli",
    "kl_discrete",
    "kl_gaussian",
    "kl_inverse_lower",
    "kl_inverse_upper",
    "lambda_grid",
    "log_partition",
    "log_transform",
    "mcallester",
    "mcallester_minimiser",
    "on_grid",
    "phi",
    "phi_inverse",
    "psi",
    "sampled_risk",
    "seeger",
    "seeger_bernstein",
    "seeger_pinsker",
    "side_by_side",
    "soft_truncation",
    "tandem",
    "tandem_minimiser",
    "variance_upper",
    "zhang_second_moment",
    "zhang_subgaussian",
]

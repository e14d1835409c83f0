"""One certificate for the average of K blends, each fitted and scored on a fold of its own.

Given the other folds, a fold's models are fixed and its rows are independent, so each run is valid
alone. The runs may depend on each other in any way. See docs/theory/folds.md.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pacblend._certify.progressive import ScoredStages, statements
from pacblend._certify.region import Claim, assumptions, bounds_for
from pacblend._errors import InputError
from pacblend._losses import Loss
from pacblend._statements import Certificate, Gain
from pacblend._types import Floats

_FOLDS = (
    "The predictor is the weighted average of the folds' blends, each over the models that were "
    "trained without that fold. Models refitted on all the rows are not covered."
)
NO_WEIGHTED_FOLDS = (
    "Fold ensembles have no certificate with row weights: each fold sets its own rows aside, and "
    "nothing bounds the weight of the rows that all of them keep. Use cv='holdout'."
)


def fold_claim(claim: Claim, loss: Loss, folds: int, smallest: int) -> Claim:
    """What each fold must claim. Where rows are set aside, the folds divide δ and those rows."""
    if not claim.sets_aside(loss):
        return claim
    coverage = None if claim.coverage is None else 1 - (1 - claim.coverage) / folds
    usual = 1 - (1 - claim.usual_coverage) / folds
    each = replace(claim.shared_among(folds), coverage=coverage, usual_coverage=usual)
    try:
        each.aside(loss, smallest)
    except InputError as error:
        raise InputError(
            f"A coverage of {claim.coverage} asks more of each of the {folds} folds. {error}"
        ) from error
    return each


def fold_shares(runs: Sequence[ScoredStages]) -> Floats:
    """Each blend's share of the average: the units that one of its orders scores."""
    pairs = np.array([run.scores.wagers[0].per_order for run in runs])
    return pairs / pairs.sum() if pairs.any() else np.full(len(runs), 1 / len(runs))


def fold_statements(runs: Sequence[ScoredStages], claim: Claim) -> tuple[Certificate, Gain | None]:
    """The average's certificate and, with a baseline and full coverage, its gain."""
    first, units = runs[0], sum(run.region.units for run in runs)
    task = first.scores.task
    if first.region.claim.weighted:
        raise InputError(NO_WEIGHTED_FOLDS)
    if not claim.sets_aside(task.loss):
        bounds, wagers = bounds_for(task, "risk"), [run.scores.wagers[0] for run in runs]
        pooled = replace(
            wagers[0],
            region=claim.everywhere(task.loss, units, *bounds),
            pairs=sum(wager.per_order for wager in wagers),
            orders=len(wagers),
            # Which blend a fold ships changes how many units it scores, but not the stakes.
            planned=None if first.correction is None else units / len(runs),
        )
        return statements(runs, [pooled] * len(bounds), _FOLDS)
    joint = on_shared_rows([run.statements()[0] for run in runs], fold_shares(runs))
    stated = assumptions(task, claim, _FOLDS)
    return replace(joint, delta=claim.delta, rows=units, assumptions=stated), None


def on_shared_rows(certificates: Sequence[Certificate], shares: Floats) -> Certificate:
    """The bound on the rows that every fold's certificate covers.

    Their share is at least c = 1 − Σ(1 − cₖ). There the average's loss is at most Σ sₖ·lossₖ, and
    blend k's loss integrates to at most cₖ·Uₖ, so the mean is at most Σ sₖ·cₖ·Uₖ / c.
    """
    coverages, uppers, scales = np.array([(c.coverage, c.upper, c.trivial) for c in certificates]).T
    coverage, trivial = max(0.0, float(1 - (1 - coverages).sum())), float(shares @ scales)
    upper = float(shares @ (coverages * uppers)) / coverage if coverage else trivial
    return replace(certificates[0], upper=min(upper, trivial), coverage=coverage, trivial=trivial)

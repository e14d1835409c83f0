"""The certificate for a blend of fold-averaged models, from their out-of-fold predictions.

Given the other folds, a fold's copies are fixed and its rows are independent. So the same-rows
argument holds in each fold, for any convex weights. docs/theory/folds.md joins the folds.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtr, chdtrc, rel_entr

from pacblend._certify.budget import Budget
from pacblend._certify.certifier import FOLD_ASSUMPTIONS, Certifier, Findings
from pacblend._certify.fold_ensembles import fold_claim, on_shared_rows
from pacblend._certify.region import Claim
from pacblend._certify.same_rows import SameRows, paired, power_means_of, series
from pacblend._data.dataset import Dataset, Sampling
from pacblend._data.sources import Batch
from pacblend._errors import InputError
from pacblend._predictors import Weighted
from pacblend._statements import Certificate
from pacblend._text import listed
from pacblend._types import Floats, Ints
from pacblend.bounds._wealth import default_stakes, wealth_bound

_CLASS_SHARE = 1 / 5  # of δ, for the classes' true shares
_BY_CHANCE = 1e-6  # random folds are refused about this rarely, by each test of them


@dataclass(frozen=True, eq=False)
class FoldAverage(Certifier):
    accepts = frozenset({"folds"})

    fitted: Findings  # on these rows, in any way
    prior: Floats

    def _find(self, data: Dataset, claim: Claim) -> Findings:
        predictor, folds = self.fitted.predictor, _fold_of_each_unit(data)
        if not (isinstance(predictor, Weighted) and predictor.convex):
            return self._refused("this method's predictor is not a convex blend")
        if data.task.loss.classifies:
            certificate, spent = self._of_classifier(data, claim, folds, predictor)
        elif reason := _not_random(data.rows, folds):
            return self._refused(reason)
        else:
            certificate, spent = self._of_regressor(data, claim, folds)
        if certificate.coverage <= 0:
            return self._refused(
                f"each of the {len(data.sampling.folds)} folds must set its worst {claim.unit}s "
                "aside, and with so few that leaves none covered"
            )
        stated = (*_assumptions(data), *data.task.assumptions())
        certificate = replace(
            certificate, delta=claim.delta, rows=len(folds), basis="folds", assumptions=stated
        )
        return replace(self.fitted, certificate=certificate, uncertified=None, spent=spent)

    def _refused(self, reason: str) -> Findings:
        return self.fitted.without_claims(f"There is no certificate, because {reason}.")

    def _of_regressor(
        self, data: Dataset, claim: Claim, folds: Ints
    ) -> tuple[Certificate, dict[str, float]]:
        """Each fold sets its own rows aside: no cap is shared, since its models saw the rest."""
        sizes, data = np.bincount(folds), data.without_baseline()
        each = fold_claim(claim, data.task.loss, len(sizes), int(sizes.min()))
        certifier = SameRows(lambda: Findings(self.fitted.predictor), self.prior)
        alone, certificates, spent = Sampling(claim.unit), [], dict[str, float]()
        for fold, name in enumerate(data.sampling.folds):
            found = certifier(replace(data.select(folds == fold), sampling=alone), each)
            assert found.certificate is not None
            certificates.append(found.certificate)
            spent |= {f"{part}, fold {name}": share for part, share in (found.spent or {}).items()}
        return on_shared_rows(certificates, np.full(len(sizes), 1 / len(sizes))), spent

    def _of_classifier(
        self, data: Dataset, claim: Claim, folds: Ints, blend: Weighted
    ) -> tuple[Certificate, dict[str, float]]:
        """One bet for all the folds, each with the exponent that gives it an equal say."""
        loss, sizes, by_row = data.task.loss, np.bincount(folds), claim.unit == "row"
        assert loss.largest is not None
        parts = ["risk", "risk by pairs"][: 1 + paired(data.task)]
        shares = dict.fromkeys(parts, (1 - _CLASS_SHARE) / len(parts))
        budget = Budget(claim.delta, shares | ({"class shares": _CLASS_SHARE} if by_row else {}))
        ratios = _class_ratios(data, budget.spend("class shares")) if by_row else None
        stretch = 1.0 if ratios is None else float(ratios.max())

        exponents, size = (1 / sizes) / (1 / sizes).sum(), len(sizes) / (1 / sizes).sum()
        rows, sums = data.rows, np.zeros((2, 1))
        for piece in rows.pieces(max(1, 200_000 // rows.width)):
            assert piece.folds is not None
            terms = loss.terms(piece.predictions[:, blend.columns], piece.y)
            values = terms[:, 0] if len(parts) == 2 else np.sqrt(np.abs(loss.value(terms)))
            masses = exponents[piece.folds]
            if ratios is not None:
                values = values * np.sqrt(ratios[piece.folds, piece.y.astype(int), None] / stretch)
            if piece.sizes is not None:
                masses = masses / np.repeat(piece.sizes, piece.sizes)
            means = power_means_of(values, loss.largest**-0.5, blend.weights[blend.columns], False)
            sums = sums + np.array([masses @ means, masses @ np.square(means)])

        kl, upper = max(0.0, float(rel_entr(blend.weights, self.prior).sum())), 1.0
        for part, powers, price in zip(parts, (sums[0, 1::2], sums[1]), (kl, 2 * kl), strict=False):
            stakes, masses = default_stakes(size, delta := budget.spend(part))
            found = wealth_bound(
                series(powers, stakes), size, stakes, masses, price - math.log(delta)
            )
            upper = min(upper, stretch * found)
        largest, unit = loss.largest, claim.unit
        certificate = Certificate(upper * largest, 0, 1.0, loss.name, largest, 0, "", (), unit)
        return certificate, budget.spent


def check_trusted(data: Dataset, holdout: bool) -> None:
    """Refuse, before the fit, what the argument cannot cover whatever the rows show."""
    loss = data.task.loss
    if loss.name == "squared-log":
        cause = "RMSLE, which blends logarithms, while a model's copies are averaged without them"
    elif loss.votes:
        cause = "a vote, since a model's copies cast labels that cannot be averaged"
    elif not loss.classifies and loss.largest is not None:
        cause = (
            "a declared range: each copy of a model would have to be clipped to it, and clipping "
            "their mean is another predictor"
        )
    elif data.task.absent:
        cause = "absent predictions, which are filled differently for a copy and for their mean"
    elif data.sampling.weighted:
        cause = "row weights"
    elif holdout:
        cause = "a holdout, whose rows helped to train the models too"
    else:
        _fold_of_each_unit(data)
        return
    raise InputError(
        f"The certificate for fold-averaged models does not cover {cause}. Leave that out, or "
        "leave out --trust-folds (trust_folds=) to get weights and an estimate."
    )


def _fold_of_each_unit(data: Dataset) -> Ints:
    rows = data.rows
    assert rows.folds is not None
    least, most = (rows.by_unit(end, rows.folds) for end in (np.minimum, np.maximum))
    if split := int(np.count_nonzero(least != most)):
        raise InputError(
            f"{split:,} of the {rows.units:,} groups have rows in more than one fold, so models "
            "were trained on the groups that they predict, and nothing can be certified."
        )
    return least.astype(np.intp)


def _class_ratios(data: Dataset, delta: float) -> Floats:
    """(folds, classes): an upper bound on each class's true share, over its share of each fold."""
    from pacblend.bounds import binomial

    rows, classes, names = data.rows, data.schema.classes, data.sampling.folds
    assert classes is not None
    counts = np.zeros((len(names), len(classes)))
    np.add.at(counts, (rows.folds, rows.y.astype(np.intp)), 1)  # type: ignore[arg-type]
    if not counts.all():
        fold, label = np.argwhere(counts == 0)[0]
        raise InputError(
            f"The fold {names[fold]!r} has no row of the class {listed([classes[label]])}, so "
            "nothing is known of how its models treat that class. Stratify the folds, or leave "
            "out --trust-folds (trust_folds=) to get weights and an estimate."
        )
    level = delta / len(classes)
    most = [float(binomial(int(count), rows.units, level).upper) for count in counts.sum(axis=0)]
    return np.array(most) * counts.sum(axis=1, keepdims=True) / counts


def _not_random(rows: Batch, folds: Ints) -> str | None:
    """Whether the folds' shares of the target's quantiles show that they are not random."""
    y, sizes = rows.unit_means(rows.y), np.bincount(folds)
    remedy = "For a numeric target the folds must be drawn at random, as KFold(shuffle=True) does"
    by_fold, everywhere = [np.sort(y[folds == fold]) for fold in range(len(sizes))], np.sort(y)
    for parts in (4, 5, 10):  # the usual numbers of strata
        edges = np.r_[np.quantile(everywhere, np.arange(1, parts) / parts), np.inf]
        counts = np.diff([np.searchsorted(values, edges, "right") for values in by_fold], prepend=0)
        counts = counts[:, counts.any(axis=0)]
        expected = np.outer(sizes, counts.sum(axis=0)) / len(y)
        if counts.shape[1] < 2 or expected.min() < 5:
            continue
        freedom = (len(sizes) - 1) * (counts.shape[1] - 1)
        # Counts are whole numbers, so a perfect fit is not as rare as the limiting law makes it.
        misfit = (np.square(np.maximum(np.abs(counts - expected), 0.5)) / expected).sum()
        if chdtrc(freedom, misfit) < _BY_CHANCE:
            return f"the folds' targets differ far more than by chance. {remedy}"
        if chdtr(freedom, misfit) < _BY_CHANCE:
            return f"the folds' targets are so alike that they look stratified. {remedy}"
    return None


def _assumptions(data: Dataset) -> tuple[str, ...]:
    unit = data.sampling.unit
    drawn = "at random, and not stratified"
    if data.task.loss.classifies and unit == "row":
        drawn = "at random, or stratified by the class alone"
    stated = tuple(one.format(unit=unit, drawn=drawn) for one in FOLD_ASSUMPTIONS)
    grouped = ("A group's loss is the mean over its rows, so every group counts the same.",)
    return stated + grouped * (unit == "group")

"""What every argument for a certificate takes and gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from pacblend._certify.diagnostics import Diagnostics
from pacblend._certify.region import Claim
from pacblend._codec import PICKLED_ONLY
from pacblend._combiners.choice import Correction
from pacblend._data.dataset import Dataset, Drawn, Sampling
from pacblend._predictors import Predictor
from pacblend._stages.worth import Worth
from pacblend._statements import Certificate, Gain, Theorem

FOLD_ASSUMPTIONS = (
    "What ships is the blend of each model's mean over its copies, one from each fold; a model "
    "refitted on all the rows is not covered.",
    "The {unit}s are independent draws from the same population as new {unit}s.",
    "All the models used these same folds, which were drawn {drawn}.",
    "A fold played no part in the copies that predict it: early stopping, tuning or encoding on a "
    "model's own fold, as most competition models do, voids the certificate.",
    "The table has every model that was tried on these folds.",
)
_REFUSALS: dict[Drawn, str] = {
    "out-of-fold": (
        "There is no certificate, because the predictions are out of fold: each row helped to "
        "train the models that predict the other folds, so the rows are not independent of the "
        "models. To get one, name each row's fold with --fold (folds=), or use rows that no model "
        "saw."
    ),
    "folds": "There is no certificate, because this argument does not cover out-of-fold rows.",
    "time": (
        "There is no certificate, because the rows are ordered in time: they are not independent, "
        "and no statement about the future follows from them. For weights that follow the models "
        "over time, with a guarantee on the gain so far, use pacblend track (OnlineBlend)."
    ),
}


@dataclass(frozen=True, eq=False)
class Findings:
    """A predictor, and all that can be said of it."""

    predictor: Predictor
    estimate: float | None = None
    estimate_basis: str | None = None  # which rows, scored how; see docs/reference/saved-format.md
    certificate: Certificate | None = None
    uncertified: str | None = None  # why there is no certificate
    gain: Gain | None = None
    error_rate: float | None = None
    error_certificate: Certificate | None = None
    theorem: Theorem | None = None
    details: dict[str, Any] = field(default_factory=dict)
    diagnostics: Diagnostics | None = None
    learner: Any = field(default=None, metadata=PICKLED_ONLY)  # a rule's state, for partial_fit
    spent: dict[str, float] | None = None  # the parts of δ behind the statements
    correction: Correction | None = None  # None if no other blend than the plain one was tried
    worth: Worth | None = None

    def without_claims(self, reason: str) -> Self:
        gone = dict.fromkeys(["certificate", "gain", "error_certificate", "theorem", "spent"])
        return replace(self, uncertified=reason, **gone)  # type: ignore[arg-type]


class Certifier(ABC):
    """One argument. On rows that it does not accept it gives a predictor, and the reason."""

    accepts: ClassVar[frozenset[Drawn]] = frozenset({"independent"})

    def __call__(self, data: Dataset, claim: Claim) -> Findings:
        found, kind = self._find(data, claim), data.sampling.kind
        return found if kind in self.accepts else found.without_claims(_refusal(data.sampling))

    @abstractmethod
    def _find(self, data: Dataset, claim: Claim) -> Findings:
        """The findings, were the rows drawn as this argument assumes."""


def _refusal(sampling: Sampling) -> str:
    if sampling.obstacle:
        return f"There is no certificate, because {sampling.obstacle}."
    if sampling.suspected:
        return (
            f"There is no certificate, because {sampling.suspected}. If the predictions come from "
            "cross-validation, name the column of folds with --fold (folds=), which can lead to "
            "one; if the models' folds differ or are lost, pass --out-of-fold (out_of_fold=True). "
            "If no model was trained on any of these rows, --ignore the column, or change the name."
        )
    if sampling.folds and sampling.kind == "out-of-fold" and not sampling.time_ordered:
        drawn = "at random or, for a classifier without groups, stratified by the class alone"
        stated = " ".join(FOLD_ASSUMPTIONS).format(unit=sampling.unit, drawn=drawn)
        return (
            "There is no certificate, because out-of-fold predictions have one only under "
            "assumptions that no table shows. If all of these are true, confirm them with "
            f"--trust-folds (trust_folds=True). {stated}"
        )
    return _REFUSALS[sampling.kind]

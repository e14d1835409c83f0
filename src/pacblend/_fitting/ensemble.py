"""A blend for each fold of a stack, and what can be said of their average."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pacblend._certify.certifier import Findings
from pacblend._certify.fold_ensembles import (
    NO_WEIGHTED_FOLDS,
    fold_claim,
    fold_shares,
    fold_statements,
)
from pacblend._certify.progressive import ScoredStages, fit_and_score
from pacblend._certify.region import Claim
from pacblend._certify.staged import with_calibration
from pacblend._data.dataset import Dataset
from pacblend._estimate.estimate import Estimate
from pacblend._estimate.measuring import ByStages, estimate_over_folds
from pacblend._estimate.questions import NO_MORE
from pacblend._fitting.fit import conclude
from pacblend._fitting.settings import Settings
from pacblend._improvement import Improvement
from pacblend._losses import Loss
from pacblend._machine import fitting_threads
from pacblend._result import notes
from pacblend._result.concluding import beside_estimate
from pacblend._result.result import Result
from pacblend._statements import Certificate, Gain
from pacblend._types import Floats

_ONE_FOLD = "This is one fold's blend. The certificate is the stack's, for the average of them all."
_FOLD_COVERAGE = (
    "Each fold sets rows aside, which lowers the coverage. Use fewer folds or, if the loss takes "
    "one, declare y_range for full coverage."
)


class Averaged(NamedTuple):
    shares: Floats  # of each fold's blend
    certificate: Certificate | None
    gain: Gain | None
    improvement: Improvement | None
    notes: list[str]


class FoldEnsemble:
    def __init__(self, settings: Settings, claim: Claim, loss: Loss, sizes: list[int]) -> None:
        """``sizes`` counts each fold's units. A coverage out of reach is refused here."""
        self.settings, self.claim, self.loss = settings, claim, loss
        self.each = fold_claim(claim, loss, len(sizes), min(sizes))
        self.runs: list[ScoredStages] = []
        self.estimates: list[ByStages] = []
        self.results: list[Result] = []

    def fit(self, data: Dataset) -> Result:
        """The next fold's blend."""
        data = replace(data, task=with_calibration(data.source, data.task))
        settings, measure = (
            self.settings,
            ByStages(data, self.settings.questions(data, NO_MORE) or NO_MORE),
        )
        settings.check_loss(self.loss)
        with fitting_threads(settings.n_jobs) as data.source.threads:
            scored = fit_and_score(
                data.source, data.task, self.each, settings.recipe(data), measure
            )
        found = scored.findings().without_claims(_ONE_FOLD)
        self.runs.append(scored)
        self.estimates.append(measure)
        self.results.append(conclude(found, data, settings, measure.estimate()))
        return self.results[-1]

    @cached_property
    def fair(self) -> Estimate:
        """Once every fold is fitted. Its labels are tuned on them all together."""
        return estimate_over_folds(self.estimates)

    def averaged(self) -> Averaged:
        shares, first, certificate, gain = fold_shares(self.runs), self.results[0], None, None
        fair = self.fair
        if self.claim.weighted:
            said = [NO_WEIGHTED_FOLDS]
        else:
            certificate, gain = fold_statements(self.runs, self.claim)
            certificate = beside_estimate(certificate, fair, self.claim.coverage)
            estimate = float(shares @ [result.estimate for result in self.results])
            whole = Findings(first.predictor, estimate, certificate=certificate)
            said = list(notes.advice(whole, first.schema.models, self.loss))
            if certificate.coverage < self.claim.usual_coverage and self.claim.coverage is None:
                said.append(_FOLD_COVERAGE)
        said += [note for result in self.results for note in result.notes if note != _ONE_FOLD]
        return Averaged(shares, certificate, gain, fair.improvement, list(dict.fromkeys(said)))

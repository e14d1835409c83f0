"""What an earlier fit recorded beside its weights, and a later certificate must not lose."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pacblend._certify.certifier import Findings
from pacblend._codec import decoded
from pacblend._data.dataset import Dataset, Sampling
from pacblend._data.labels import label_key
from pacblend._errors import InputError
from pacblend._metrics.labelling import LabelRule
from pacblend._result.result import Result

PREDICTOR_PARAMETERS = ("loss", "y_range", "quantile", "smoothing", "classes", "absent", "metric")
SMOOTHING = 1e-3  # the default
_RANGE = re.compile(r"Every target, new ones included, lies in \[(\S+), (\S+)\]")
_PLAIN = "If these rows are new and independent, give only the names and weights."


@dataclass(frozen=True)
class Origin:
    parameters: dict[str, Any]  # those that define the predictor, or its loss
    sampling: Sampling
    models: tuple[str, ...]
    risks: tuple[float, ...] = ()  # of each model, on the rows that chose the weights
    threshold: float = 0.5
    labelling: LabelRule | None = None
    lost_correction: bool = False  # the fit had one, and only its weights were printed

    @classmethod
    def of(cls, fitted: Result) -> Self:
        kept = {n: fitted.parameters[n] for n in PREDICTOR_PARAMETERS if n in fitted.parameters}
        if fitted.schema.classes is not None:
            kept["classes"] = fitted.schema.classes.tolist()
        chose = fitted.diagnostics is not None and fitted.estimate_basis != "fresh"
        risks = fitted.facts.risks if chose else ()
        labels = fitted.predictor.threshold, fitted.predictor.labelling
        return cls(kept, fitted.sampling, fitted.schema.models, risks, *labels)

    @classmethod
    def printed(cls, shown: Mapping[str, Any]) -> Self:
        """From what --json printed. The first release tells a range only in its assumptions."""
        certificate = shown["certificate"] or {}
        kept = {"loss": shown["loss"], "classes": shown.get("classes")}
        stated = " ".join(certificate.get("assumptions", ()))
        if found := _RANGE.search(stated):
            kept["y_range"] = found.groups()
        if "An absent prediction" in stated:
            kept["absent"] = "mean"
        kept |= {n: v for n, v in shown.get("parameters", {}).items() if v is not None}
        if "y_range" in kept:
            kept["y_range"] = tuple(map(float, kept["y_range"]))
        sampling = decoded(Sampling, shown.get("sampling"))
        return cls(
            {n: kept[n] for n in PREDICTOR_PARAMETERS if kept.get(n) is not None},
            sampling or Sampling(certificate.get("unit", "row")),
            tuple(shown["risks"]),
            tuple(shown["risks"].values()) if shown["estimate_basis"] != "fresh" else (),
            0.5 if shown.get("threshold") is None else float(shown["threshold"]),
            lost_correction=bool(shown.get("corrected")),
        )

    def completing(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The given parameters, with what they leave open taken from the fit."""
        kept, loss = dict(self.parameters), given.get("loss", self.parameters["loss"])
        for name, needs in (("quantile", "pinball"), ("smoothing", "log")):
            if loss != needs:
                kept.pop(name, None)
        if loss != self.parameters["loss"]:  # the metric may not suit another
            kept.pop("metric", None)
        return kept | dict(given)

    def check(self, data: Dataset, fresh: bool) -> None:
        """Refuse to take rows for independent ones, if the fit knew better of their kind."""
        then, now = self.sampling, data.sampling
        if then.time_ordered:
            raise InputError(
                "These weights were fitted on rows that are ordered in time, which give no "
                f"certificate. Use pacblend track (OnlineBlend). {_PLAIN}"
            )
        if then.unit == "group" and now.unit != "group":
            raise InputError(
                "These weights were fitted on groups of rows: name the groups again, with --group "
                f"(groups=). {_PLAIN}"
            )
        if then.out_of_fold and then.suspected is None and not (now.out_of_fold or fresh):
            raise InputError(
                "These weights were fitted on out-of-fold predictions, which give a certificate "
                "only with --fold and --trust-folds (folds=, trust_folds=). If these are other "
                "rows, pass --fresh (fresh=True)."
            )

    def changes(self, parameters: Mapping[str, Any], data: Dataset) -> Iterator[str]:
        """How the predictor that is certified differs from the one that was saved."""
        then, now = _behaviour(self.parameters), _behaviour(parameters)
        for name in then:
            if then[name] != now[name]:
                yield (
                    f"The saved blend's {name} is {then[name]}, but here it is {now[name]}, so the "
                    "certificate is for another predictor than the saved one. Ship the one that "
                    "--out saves (the result's blend)."
                )
        if self.lost_correction:
            yield (
                "That fit adds a correction to its weights, and --json does not print it. The "
                "certificate is for the weights alone, which --out saves."
            )
        if self.sampling.weighted and not data.sampling.weighted:
            yield "The saved blend was fitted on weighted rows, but here every row counts the same."

    def check_fresh(self, data: Dataset, found: Findings) -> None:
        """Refuse rows that are called fresh, and are the fit's own."""
        assert found.diagnostics is not None
        then = dict(zip(self.models, self.risks, strict=False))
        now = dict(zip(data.schema.models, found.diagnostics.risks, strict=True))
        shared = [name for name in then if name in now and then[name]]
        enough = 3 if data.task.loss.votes else 1  # counts of mistakes can agree by chance
        if len(shared) >= enough and all(math.isclose(then[n], now[n]) for n in shared):
            raise InputError(
                "Every model has exactly the error that it had in the fit, so these are the rows "
                "that chose the weights. Give new rows, or leave out --fresh (fresh=True)."
            )


def _behaviour(parameters: Mapping[str, Any]) -> dict[str, str]:
    """Each parameter that changes a prediction, in words."""
    y_range, classes, loss = (parameters.get(name) for name in ("y_range", "classes", "loss"))
    return {
        "range": "none" if y_range is None else "[{:.15g}, {:.15g}]".format(*y_range),
        "smoothing": f"{parameters.get('smoothing', SMOOTHING):g}" if loss == "log" else "none",
        "order of classes": "none" if classes is None else ", ".join(map(label_key, classes)),
        "rule for absent models": str(parameters.get("absent") or "none"),
    }

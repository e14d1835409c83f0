"""From format 2: a blend's statements and estimate."""

from typing import Any

_METRICS = {  # what each is called, what it reads, and whether higher is better
    "mae": ("MAE", "numbers", False),
    "rmse": ("RMSE", "numbers", False),
    "r2": ("R²", "numbers", True),
    "auc": ("AUC", "probabilities", True),
    "average-precision": ("average precision", "probabilities", True),
    "log-loss": ("log loss", "probabilities", False),
    "accuracy": ("accuracy", "labels", True),
    "f1": ("F1", "labels", True),
}


def from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    if not (fair := fields.get("fair")):
        return fields
    facts = ("label", "reads", "higher_is_better")
    metrics = [m | dict(zip(facts, _METRICS[m["name"]], strict=True)) for m in fair["metrics"]]
    improvement = fair["improvement"] | {"out_of_fold": fields["sampling"]["out_of_fold"]}
    return fields | {"fair": fair | {"metrics": metrics, "improvement": improvement}}

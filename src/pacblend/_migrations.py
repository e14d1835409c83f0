"""From each earlier format to the next. No other file knows that there have been others.

A step takes a state's plain fields, as `_codec.encoded` gives them. It imports nothing that it
migrates, since that code moves on. A new field with a default needs no step.
"""

import base64
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from pacblend._codec import unpacked

FORMAT = 3
Fields = dict[str, Any]


def migrated(kind: str, fields: Fields, version: int) -> Fields:
    """The fields of a "blend", or of an "online" or a "monitor" state, in the current format."""
    for step in _STEPS[kind][version - 1 :]:
        fields = step(fields)
    return fields


def _blend_1(blend: Fields) -> Fields:
    """Format 1 tells how the rows were drawn only through what it says of them."""
    reason, certificate = blend.get("uncertified") or "", blend["certificate"]
    blend["sampling"] = {
        "unit": "unit" if certificate is None else certificate["unit"],
        "out_of_fold": "are out of fold" in reason,
        "time_ordered": "ordered in time" in reason,
    }
    if blend["estimate_basis"] == "progressive" and blend["parameters"]["max_models"] is not None:
        blend["estimate_basis"] = "same-rows"  # all the rows chose its models
    return blend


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


def _blend_2(fields: Fields) -> Fields:
    if not (fair := fields.get("fair")):
        return fields
    facts = ("label", "reads", "higher_is_better")
    metrics = [m | dict(zip(facts, _METRICS[m["name"]], strict=True)) for m in fair["metrics"]]
    improvement = fair["improvement"] | {"out_of_fold": fields["sampling"]["out_of_fold"]}
    return fields | {"fair": fair | {"metrics": metrics, "improvement": improvement}}


def _online_2(fields: Fields) -> Fields:
    return _online_rows_2(_online_weights_2(unpacked(fields)))


# Where each of format 3's candidates was. The median takes the plain mean's past, and the weights
# fitted to a series take that of the series' polynomial weights.
_CANDIDATES = [0, 0, 1, 2, 3, 2, 4, 5, 6, 7, 8, 9]


def _online_weights_2(fields: Fields) -> Fields:
    for tracker in filter(None, (fields["points"], fields["bands"])):
        memory, rows, ledger = tracker["memory"], tracker["rows"], tracker["ledger"]
        models, series = len(tracker["models"]), len(tracker["roster"]["series"])
        memory["grams"] = np.concatenate([memory["grams"], 0 * memory["grams"][:1]])
        memory["shortlist"] = np.arange(models)
        memory["top"] = memory["top"][np.ix_(_CANDIDATES, _CANDIDATES)]
        memory["counts"] = np.append(memory["counts"], [0, (memory["scales"][:, 1] > 0).sum()])
        memory["standing"] = np.outer([memory["counts"][2], 0, 0], np.ones(models))
        memory["series_errors"] = np.zeros((series, 2, models))
        memory["series_counts"] = np.zeros((series, 7))

        kept = rows["kept"]  # no forecast was set aside, and no round is taken for a warm-up
        added = np.broadcast_to([0, -np.inf, np.inf, 1], (*kept.shape[:2], 4))
        rows["kept"] = np.concatenate([kept[:, :, _CANDIDATES], kept[:, :, 10:], added], axis=2)

        ledger["rows"], ledger["snapshots"] = ledger["totals"][:, 0].copy(), ledger.pop("trail")
        ledger["covered"] = np.stack([ledger["covered"]] * 2)
    return fields


def _online_rows_2(fields: Fields) -> Fields:
    """It kept no keys of the rows that it had done with, and of the outcomes only the last date."""
    fields["layout"]["ignored"] = fields["layout"].pop("ignore")
    fields["layout"]["classes"] = list(
        map(str, range(fields["points"]["settings"]["scoring"]["classes"]))
    )
    for tracker in filter(None, (fields["points"], fields["bands"])):
        tracker["done"] = {"forgotten": float(np.nextafter(tracker["last"], -np.inf))}
        tracker["known_until"] = tracker["last"]
    del fields["nearest"], fields["digest"]
    if (latest := fields.pop("latest")) is not None:
        unknown = {"keys": np.zeros(1, np.intp), "values": np.full((1, 2), np.nan)}
        fields["reported"] = unknown | {"times": np.array([latest])}
    return fields


def _monitor_2(fields: Fields) -> Fields:
    """It had one alarm, and knew rows by their times or else by their values."""
    fields = _without_class_names(fields)
    alarm, marks, latest = map(fields.pop, ("alarm", "marks", "latest"))
    course = {name: fields.pop(name) for name in ("history", "units", "steps", "filled")}
    course["bets"] = {"certificate": fields.pop("purse") | {"alarm": alarm}}
    del fields["doubtful"]
    return {
        "course": course,
        "alarms": {} if alarm is None else {"certificate": alarm},
        "counted": {"seen": {"forgotten": fields["last_time"]}, "groups": marks["groups"]},
        "last": {"sums": latest if len(latest) else None},
        "declared": fields.pop("widest"),
    } | fields


def _without_class_names(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "array" in value:
        flat = np.frombuffer(base64.b64decode(value["bytes"]), f"<{value['array']}8")
        return flat.reshape(value["shape"]).copy()
    return {name: _without_class_names(item) for name, item in value.items() if name != "record"}


_STEPS: dict[str, Sequence[Callable[[Fields], Fields]]] = {
    "blend": (_blend_1, _blend_2),
    "online": (dict, _online_2),
    "monitor": (dict, _monitor_2),
}


# The pickles of formats 1 and 2 hold objects, each under the name that its class had then.

PICKLED_STATES = {"Result": "blend", "OnlineState": "online", "State": "monitor"}
_PREDICTORS = {
    "Weighted": "weighted",
    "ClippedMean": "clipped-mean",
    "Substitution": "substitution",
}
PICKLED_PARTS = {
    *("Outcome", "Findings", "Schema", "Sampling", "Noticed", "Diagnostics", *_PREDICTORS),
    *("Estimate", "Intervals", "Metric", "Segment"),
    *("Alarm", "Clock", "History", "Marks", "Purse"),
}
PICKLED_MODULES = {
    "_estimators.comparison": ("Comparison", "MethodScore"),
    "_estimators.fitting": ("Outcome",),
    "_estimators.schema": ("Schema",),
    "_estimators.stacking": ("CertifiedStackingClassifier", "CertifiedStackingRegressor"),
    "_online.times": ("Clock",),
    "_progressive": (),
    "_progressive.diagnostics": ("Diagnostics",),
    "_results": ("Certificate", "Gain", "Theorem"),
}


class Pickled:
    """Stands in for one of `PICKLED_PARTS`, and only holds its fields."""


def from_objects(kind: str, attributes: Fields) -> Fields:
    """The fields of a state that format 2 pickled."""
    if kind == "online":
        return attributes
    fields = {name: _plain(value) for name, value in attributes.items()}
    if kind == "blend":
        fields["table"] = fields.pop("schema")
    return fields


def from_format_1_estimator(attributes: Fields) -> Fields | None:
    """The blend that a fitted estimator of format 1 holds, taken out of its attributes."""
    if "_outcome" not in attributes:
        return None
    outcome, table, parameters, _ = map(attributes.pop, ("_outcome", "_schema", "_params", "_loss"))
    return {"format": 1, "table": _plain(table), "parameters": parameters} | _plain(outcome)


def stack_attributes(attributes: Fields) -> Fields:
    """A pickled stack's, of any format. Its blends hold the schema that it once kept too."""
    newer = {"improvement_": None} if "blends_" in attributes else {}
    return newer | {name: value for name, value in attributes.items() if name != "_schema"}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if not (isinstance(value, Pickled) or is_dataclass(value)):
        return value
    fields = {name: _plain(item) for name, item in vars(value).items() if name[0] != "_"}
    kind = _PREDICTORS.get(type(value).__name__, getattr(type(value), "kind", None))
    return fields if kind is None else {"kind": kind} | fields

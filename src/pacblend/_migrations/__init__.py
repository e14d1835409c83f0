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
from pacblend._migrations import estimate, learner, monitor, schema, tracker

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


def _blend_2(blend: Fields) -> Fields:
    return estimate.from_format_2(schema.from_format_2(blend))


def _online_2(state: Fields) -> Fields:
    return tracker.from_format_2(learner.from_format_2(unpacked(state)))


def _monitor_2(state: Fields) -> Fields:
    return monitor.from_format_2(_without_class_names(state))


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

"""A fitted blend as the fields of the saved format, and back. See docs/saved-format.md."""

from typing import Any

from pacblend._certify.diagnostics import Diagnostics
from pacblend._data.schema import Schema
from pacblend._estimators.fitting import Outcome
from pacblend._predictors import Predictor
from pacblend._saved import from_fields
from pacblend._statements import Certificate, Gain, Theorem

_PLAIN = ("estimate", "estimate_basis", "uncertified", "error_rate", "details")
_RECORDS: dict[str, type] = {
    "certificate": Certificate,
    "gain": Gain,
    "error_certificate": Certificate,
    "theorem": Theorem,
    "diagnostics": Diagnostics,
}


def write(params: dict[str, Any], schema: Schema, outcome: Outcome) -> dict[str, Any]:
    if not isinstance(params["method"], str):
        from pacblend import rules

        params = params | {"method": rules.to_document(params["method"])}
    saved = {
        "parameters": params,
        "table": schema.to_document(),
        "predictor": outcome.predictor.to_document(),
    }
    return saved | {name: getattr(outcome, name) for name in (*_PLAIN, *_RECORDS)}


def read(saved: dict[str, Any]) -> tuple[dict[str, Any], Schema, Outcome]:
    params = dict(saved["parameters"])
    if params.get("y_range") is not None:
        params["y_range"] = tuple(params["y_range"])
    if not isinstance(params["method"], str) or saved["predictor"]["kind"] not in Predictor.kinds:
        from pacblend import rules  # which also brings the rules' own kinds of predictor

        if not isinstance(params["method"], str):
            params["method"] = rules.from_document(params["method"])
    fields = {name: saved[name] for name in _PLAIN}
    fields |= {name: from_fields(kind, saved[name]) for name, kind in _RECORDS.items()}
    outcome = Outcome(Predictor.from_document(saved["predictor"]), **fields)
    return params, Schema.from_document(saved["table"]), outcome

"""A result as the fields of the saved format, and back. See docs/reference/saved-format.md."""

import os
from dataclasses import replace
from typing import Any

from pacblend._certify.certifier import Findings
from pacblend._certify.diagnostics import Diagnostics
from pacblend._data.dataset import Noticed, Sampling
from pacblend._data.schema import Schema
from pacblend._estimate.estimate import Estimate
from pacblend._predictors import Predictor
from pacblend._result.result import Result
from pacblend._saved import from_fields, write_document
from pacblend._statements import Certificate, Gain, Theorem

_PLAIN = ("estimate", "estimate_basis", "uncertified", "error_rate", "details", "spent")
_RECORDS: dict[str, type] = {
    "certificate": Certificate,
    "gain": Gain,
    "error_certificate": Certificate,
    "theorem": Theorem,
    "diagnostics": Diagnostics,
    "sampling": Sampling,
    "noticed": Noticed,
}


def save_result(result: Result, path: str | os.PathLike[str]) -> None:
    write_document(path, result.schema.estimator, to_document(result))


def to_document(result: Result) -> dict[str, Any]:
    parameters = result.parameters
    if not isinstance(parameters["method"], str):
        from pacblend import rules

        parameters = parameters | {"method": rules.to_document(parameters["method"])}
    saved = {
        "parameters": parameters,
        "table": result.schema.to_document(),
        "predictor": result.predictor.to_document(),
        "fair": result.fair and result.fair.to_document(),
    }
    return saved | {name: getattr(result, name) for name in (*_PLAIN, *_RECORDS)}


def from_document(saved: dict[str, Any]) -> Result:
    parameters = dict(saved["parameters"])
    if parameters.get("y_range") is not None:
        parameters["y_range"] = tuple(parameters["y_range"])
    named = isinstance(parameters["method"], str)
    if not named or saved["predictor"]["kind"] not in Predictor.kinds:
        from pacblend import rules  # which also brings the rules' own kinds of predictor

        if not named:
            parameters["method"] = rules.from_document(parameters["method"])
    fields = {name: saved[name] for name in _PLAIN if name in saved}
    fields |= {n: from_fields(kind, saved[n]) for n, kind in _RECORDS.items() if n in saved}
    predictor, schema = (
        Predictor.from_document(saved["predictor"]),
        Schema.from_document(saved["table"]),
    )
    if saved["format"] == 1:
        return from_first_release(Findings(predictor, **fields), schema, parameters)
    fair = saved.get("fair") and Estimate.from_document(saved["fair"])
    return Result(predictor, parameters=parameters, schema=schema, fair=fair, **fields)


def from_first_release(found: Findings, schema: Schema, parameters: dict[str, Any]) -> Result:
    """Its files and pickles tell how the rows were drawn only through what they say."""
    reason = found.uncertified or ""
    sampling = Sampling(
        "unit" if found.certificate is None else found.certificate.unit,
        out_of_fold="are out of fold" in reason,
        time_ordered="ordered in time" in reason,
    )
    if found.estimate_basis == "progressive" and parameters["max_models"] is not None:
        found = replace(found, estimate_basis="same-rows")  # all the rows chose its models
    return Result(**vars(found), parameters=parameters, schema=schema, sampling=sampling)

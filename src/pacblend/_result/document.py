"""A result as the fields of the saved format, and back. See docs/reference/saved-format.md."""

import os
from typing import Any

from pacblend._codec import encoded
from pacblend._predictors import Predictor
from pacblend._result.result import Result
from pacblend._saved import HEADER, write_document


def save_result(result: Result, path: str | os.PathLike[str]) -> None:
    write_document(path, result.schema.estimator, to_document(result))


def to_document(result: Result) -> dict[str, Any]:
    saved: dict[str, Any] = encoded(result)
    if not isinstance(method := result.parameters["method"], str):
        from pacblend import rules

        saved["parameters"]["method"] = rules.to_document(method)
    return saved


def from_document(saved: dict[str, Any]) -> Result:
    parameters = dict(saved["parameters"])
    if parameters.get("y_range") is not None:
        parameters["y_range"] = tuple(parameters["y_range"])
    described = isinstance(parameters["method"], dict)
    if described or saved["predictor"]["kind"] not in Predictor.kinds:
        from pacblend import rules  # which also brings the rules' own kinds of predictor

        if described:
            parameters["method"] = rules.from_document(parameters["method"])
    fields = {name: value for name, value in saved.items() if name not in HEADER}
    return Result.from_fields(fields | {"parameters": parameters}, saved["format"])

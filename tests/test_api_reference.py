"""The API reference is current, and leaves out no public name, parameter or attribute."""

import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from saved.store import estimators, running

api = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "docs" / "make_api.py")))
PUBLIC = {
    f"{module.__name__}.{name}": value
    for module in api.MODULES
    for name, value in api.public(module).items()
}

SCIKIT_LEARNS = {"X", "y", "sample_weight", "params", "n_features_in_", "feature_names_in_"}


def documented(value):
    """Its entries, and those of any public name that it cites for the rest."""
    text = " ".join((inspect.getdoc(value) or "").split())
    cited = set(re.findall(r"(?:[Aa]s (?:for|in)|those of) `+(\w+)`", text))
    others = [other for name, other in PUBLIC.items() if name.rpartition(".")[2] in cited]
    return set().union(*map(api.described, [value, *others]))


def undocumented(value):
    """A short docstring may explain a parameter in its prose."""
    text = inspect.getdoc(value) or ""
    known = documented(value) | set(re.findall(r"``(\w+)", text)) | SCIKIT_LEARNS
    missing = [p.name for p in api.parameters(value) if p.name not in known and p.name[0] != "_"]
    return missing if text else ["its docstring"]


def test_the_page_is_made_from_todays_docstrings():
    assert api.PAGE.read_text("utf-8") == api.page(), "Run python docs/make_api.py"


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_documented(name):
    value = PUBLIC[name]
    missing = {"": undocumented(value)}
    if inspect.isclass(value):
        missing |= {method: undocumented(member) for method, member in api.methods(value).items()}
        bare = {name for name, member in api.properties(value).items() if not member.__doc__}
        missing["properties"] = sorted(bare - api.described(value))
    assert {where: names for where, names in missing.items() if names} == {}


@pytest.mark.filterwarnings("ignore::pacblend.PacblendWarning")
def test_every_fitted_attribute_is_documented():
    missing = {}
    for _, fitted, _ in (*estimators(), *running()):
        public = {name for name in vars(fitted) if re.fullmatch(r"[a-z]\w+_", name)}
        if names := public - documented(type(fitted)) - SCIKIT_LEARNS:
            missing.setdefault(type(fitted).__name__, set()).update(names)
    assert missing == {}

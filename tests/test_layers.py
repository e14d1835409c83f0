"""Imports point down docs/reference/code-map.md's table, the lazy ones too."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

import pacblend

PACKAGE = Path(pacblend.__file__).parent
LAYERS = """
    __init__ __main__ _cli plots _estimators _report _export _monitor _online _fitting _result
    _estimate _certify rules linear _combiners _stages _engine _data _tables _views bounds _saved
    _predictors _improvement _statements _metrics _losses _solvers _seen _keys _arguments _machine
    _compiled _atomic _columns _pickles _migrations _codec _spellings _missing _text _errors
    _formula _types _version
""".split()  # noqa: SIM905
FILES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imported_layers(source):
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for package, layer, *_ in (f"{name}.__init__".split(".") for name in names):
            if package == "pacblend":
                yield layer if layer in LAYERS else "__init__"


def upward(source, layer):
    return {name for name in imported_layers(source) if LAYERS.index(name) < LAYERS.index(layer)}


def test_no_import_points_up():
    found = {
        str(path): upward((PACKAGE / path).read_text("utf-8"), path.parts[0].removesuffix(".py"))
        for path in FILES
    }
    assert {path: layers for path, layers in found.items() if layers} == {}


@pytest.mark.parametrize(
    "line",
    [
        "from pacblend._cli.fit import fit",
        "def f():\n from pacblend import rules",
        "import pacblend",
    ],
)
def test_an_upward_import_is_seen(line):
    assert upward(line, "_engine")


def test_no_two_classes_share_a_name():
    source = "\n".join((PACKAGE / path).read_text("utf-8") for path in FILES)
    counts = Counter(re.findall(r"^class _?(\w+)", source, re.M))
    assert [name for name, count in counts.items() if count > 1] == ["Gibbs"]  # both are public


def test_the_command_uses_no_private_member_of_another_object():
    private = [
        f"{path.name}: {ast.unparse(node)}"
        for path in (PACKAGE / "_cli").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and ast.unparse(node.value) != "self"
    ]
    assert private == []

"""Imports point one way, in the order that docs/architecture.md gives."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TABLE = (ROOT / "docs/architecture.md").read_text("utf-8").split("## Layers")[1].split("## ")[0]
LAYERS = [re.findall(r"`(\w+)", row) for row in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE)]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports(layer):
    """The top-level packages and the layers that a layer's files import."""
    folder = ROOT / "loesskit" / layer
    for path in folder.rglob("*.py") if folder.is_dir() else [folder.with_suffix(".py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom | ast.Import):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield (prefix + alias.name).removeprefix("loesskit.").split(".")[0]


def test_every_package_is_a_layer():
    assert {path.parent.name for path in ROOT.glob("loesskit/*/__init__.py")} <= set(RANKS)


@pytest.mark.parametrize("layer", RANKS)
def test_a_layer_imports_only_those_above_it(layer):
    assert {name for name in imports(layer) if RANKS.get(name, 0) > RANKS[layer]} == set()


@pytest.mark.parametrize(
    "layer", [k for k in RANKS if RANKS["engine"] <= RANKS[k] <= RANKS["additive"]]
)
def test_the_core_knows_no_frames(layer):
    assert not {"pandas", "patsy", "design"} & set(imports(layer))

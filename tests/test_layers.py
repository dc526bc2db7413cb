import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fastmle"
LAYERS = ["kernels", "codegen", "theory", "models", "catalogue", "fitting", "study", "highdim", "plots", "api", "cli"]
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path.parent != PACKAGE or path.stem in LAYERS]


def layers_imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{each.name}" for each in node.names]
        else:
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        for package, _, rest in (name.partition(".") for name in names):
            if package == "fastmle":
                layer = rest.partition(".")[0]
                yield layer if layer in LAYERS else "api"


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_imports_point_down(path):
    own = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    assert [layer for layer in layers_imported(path) if LAYERS.index(layer) > own] == []


def test_every_module_is_in_a_layer():
    names = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("__") and path.name != "py.typed"}
    assert names == set(LAYERS)

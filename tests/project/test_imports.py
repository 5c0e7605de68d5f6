"""Imports point one way, and form no cycle."""

import ast
import graphlib

import pytest

from tests.support.toys import ROOT

PACKAGE = ROOT / "src" / "lehr"
LAYERS = [
    "core", "numerics", "backends", "geometry", "runtime", "methods", "formats", "problems", "api",
    "captcha", "plots", "comparison", "interop", "cli", "__init__", "__main__",
]  # fmt: skip
PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
}


def list_imports(module):
    """Every module that it imports, also inside functions or only for type checking."""
    for node in ast.walk(ast.parse(PATHS[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else node.module for name in names)


def find_internal_imports(module):
    names = (name if name in PATHS else f"{name}.__init__" for name in list_imports(module))
    return {name for name in names if name in PATHS}


IMPORTS = {module: find_internal_imports(module) for module in PATHS}


def get_layer(module):
    return module.split(".")[1]


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_from_lower_layers(layer):
    modules = [module for module in IMPORTS if get_layer(module) == layer]
    used = {get_layer(name) for module in modules for name in IMPORTS[module]}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_every_module_has_a_layer():
    assert set(map(get_layer, PATHS)) == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_form_no_cycle(layer):
    graph = {module: names for module, names in IMPORTS.items() if get_layer(module) == layer}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= graph.keys()


def test_no_problem_imports_another():
    for module, names in IMPORTS.items():
        if get_layer(module) == "problems":
            kinds = {name.split(".")[2] for name in names if get_layer(name) == "problems"}
            assert kinds <= {module.split(".")[2]}


def test_only_the_backend_imports_numba_or_llvmlite():
    importers = {
        module
        for module in PATHS
        if any(name.split(".")[0] in ("numba", "llvmlite") for name in list_imports(module))
    }
    assert set(map(get_layer, importers)) == {"backends"}
